package import SallyportMetrics
package import SallyportPolicy
import SallyportTransport
import SallyportWire

/// How a task ends: its outcome, and the cause in words.
package struct Termination: Error, Equatable {
  package let outcome: Outcome
  /// The cause, for the record. The client is told it only where `Refusal` says so.
  package let cause: String?

  package init(_ outcome: Outcome, cause: String? = nil) {
    self.outcome = outcome
    self.cause = cause
  }
}

/// The terminations for each layer's failures.
extension Termination {
  init(_ denial: Denial) {
    // For plaintext, the outcome says it all.
    self.init(denial.outcome, cause: denial == .plaintext ? nil : denial.cause)
  }

  init(malformedRequest error: MessageError) {
    let isTooLarge = error == .headTooLarge || error == .tooManyFields
    self.init(isTooLarge ? .headTooLarge : .badRequest, cause: "the request \(error.rawValue)")
  }

  init(_ fault: RequestFault) {
    switch fault {
    case .malformed(let error): self.init(malformedRequest: error)
    case .timedOut: self.init(.requestTimeout)
    }
  }

  package init(expiryOf identity: Identity) {
    self.init(.unauthenticated, cause: "the credential of \(identity.user) has expired")
  }

  /// The end of a live task that would now be refused with `refusal`.
  init(revokedFor refusal: Termination) {
    self.init(.revoked, cause: refusal.cause ?? "the rule admits no plaintext")
  }

  init(ofClient failure: StreamFailure) {
    switch failure {
    case .malformed(let error): self.init(malformedRequest: error)
    case .tls(let detail): self.init(.clientClosed, cause: detail)
    case .reset, .closedEarly, .unprocessed, .requiresHTTP1: self.init(.clientClosed)
    case .peerLost: self.init(.clientLost, cause: "the device has stopped answering")
    case .revoked: self.init(.revoked, cause: "the connection that carried it was closed")
    case .evicted: self.init(.overloaded, cause: "its user held more than a fair share")
    }
  }

  init(ofServer failure: StreamFailure, hasResponded: Bool) {
    self.init(Outcome(ofServer: failure, hasResponded: hasResponded), cause: Self.cause(ofServer: failure))
  }

  init(_ failure: ResolutionFailure) {
    self.init(Outcome(failure), cause: failure.description)
  }

  init(_ failure: DialFailure) {
    let cause: String =
      switch failure {
      case .system(let error): error.description
      case .tls(let failure): failure.detail
      case .preface(.malformed): "the server does not speak HTTP/2"
      case .overLimit(.descriptors): "no descriptor is left"
      case .overLimit(.userShare): "too many open connections"
      case .overLimit(.serverShare): "the server has its share of the descriptors"
      case .refusedByParent(let status): "the parent answered \(status)"
      case .brokenParent(let failure), .preface(let failure): Self.cause(ofServer: failure)
      }
    self.init(Outcome(failure), cause: cause)
  }

  private static func cause(ofServer failure: StreamFailure) -> String {
    switch failure {
    case .malformed(let error): "the response \(error.rawValue)"
    case .tls(let detail): detail
    case .reset, .evicted, .revoked: "the server sent a reset"
    case .peerLost: "the server has stopped answering"
    case .closedEarly: "the server closed the connection"
    case .unprocessed: "the server turned the stream away"
    case .requiresHTTP1: "the server requires HTTP/1.1, and the request can't be sent again"
    }
  }
}
