import Glibc
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// How a task ends, and the mapping to that from each layer's failures.
struct Termination: Error, Equatable {
  let outcome: Outcome
  /// For the record. The client is told only where `Refusal` says so.
  let cause: String?

  init(_ outcome: Outcome, cause: String? = nil) {
    self.outcome = outcome
    self.cause = cause
  }
}

extension Termination {
  init(malformedRequest error: MessageError) {
    let isTooLarge = error == .headTooLarge || error == .tooManyFields
    self.init(isTooLarge ? .headTooLarge : .badRequest, cause: "the request \(error.rawValue)")
  }

  init(expiryOf identity: Identity) {
    self.init(.unauthenticated, cause: "the credential of \(identity.user) has expired")
  }

  /// For a live transaction that would now be refused like that.
  init(revokedFor refusal: Termination) {
    self.init(.revoked, cause: refusal.cause ?? "the rule admits no plaintext")
  }

  init(ofDevice failure: StreamFailure) {
    switch failure {
    case .malformed(let error): self.init(malformedRequest: error)
    case .tls(let detail): self.init(.clientClosed, cause: detail)
    case .reset, .closedEarly, .unprocessed, .requiresHTTP1: self.init(.clientClosed)
    }
  }

  init(ofServer failure: StreamFailure, hasResponded: Bool) {
    let cut: Outcome = hasResponded ? .httpResponseIncomplete : .connectionTerminated
    switch failure {
    case .malformed(let error): self.init(.httpProtocolError, cause: "the response \(error.rawValue)")
    case .tls(let detail): self.init(hasResponded ? cut : .tlsProtocolError, cause: detail)
    case .reset: self.init(cut, cause: "the server sent a reset")
    case .closedEarly: self.init(cut, cause: "the server closed the connection")
    case .unprocessed: self.init(cut, cause: "the server turned the stream away")
    case .requiresHTTP1: self.init(cut, cause: "the server requires HTTP/1.1, and the request can't be sent again")
    }
  }

  init(_ failure: ResolutionFailure) {
    self.init(failure == .timedOut ? .dnsTimeout : .dnsError, cause: failure.description)
  }

  init(_ failure: DialFailure) {
    switch failure {
    case .system(let error):
      let outcome: Outcome =
        switch error.code {
        case ECONNREFUSED, ECONNRESET: .connectionRefused
        case ETIMEDOUT: .connectionTimeout
        default: error.isExhaustion ? .connectionLimitReached : .destinationIPUnroutable
        }
      self.init(outcome, cause: error.description)
    case .tls(let failure):
      let outcome: Outcome =
        switch failure.cause {
        case .certificate: .tlsCertificateError
        case .version: .tlsProtocolBlocked
        case .cipher: .tlsCipherBlocked
        default: .tlsProtocolError
        }
      self.init(outcome, cause: failure.detail)
    case .preface(.malformed):
      self.init(.httpProtocolError, cause: "the server does not speak HTTP/2")
    case .refusedByParent(let status):
      self.init(.parentRefused, cause: "the parent answered \(status)")
    case .brokenParent(let failure), .preface(let failure):
      self.init(ofServer: failure, hasResponded: false)
    }
  }
}
