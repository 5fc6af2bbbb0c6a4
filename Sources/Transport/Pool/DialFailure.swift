import Glibc
package import SallyportMetrics

/// Why no connection to a server was made.
package enum DialFailure: Error, Equatable, Sendable {
  case system(SystemError)
  case tls(HandshakeFailure)
  /// The server was expected to speak HTTP/2 and did not.
  case preface(StreamFailure)
  /// The parent proxy answered CONNECT with this status.
  case refusedByParent(Int)
  /// The parent proxy gave no valid answer to CONNECT.
  case brokenParent(StreamFailure)
  /// The dial was given no descriptor.
  case overLimit(DescriptorBudget.Refusal)

  /// Whether the server turned the connection away without a word, as one does that has too many.
  package var mayMeanServerIsFull: Bool {
    switch self {
    case .system(let error): error.code == ECONNREFUSED || error.code == ECONNRESET
    case .tls(let failure): failure.cause == .closed
    case .preface(let failure): failure.isAbruptClose
    case .refusedByParent, .brokenParent, .overLimit: false
    }
  }
}

extension Outcome {
  /// The outcome under which a failed dial is recorded, by the gateway and by the client.
  package init(_ failure: DialFailure) {
    switch failure {
    case .system(let error):
      switch error.code {
      case ECONNREFUSED, ECONNRESET: self = .connectionRefused
      case ETIMEDOUT: self = .connectionTimeout
      default: self = error.isResourceExhaustion ? .connectionLimitReached : .destinationIPUnroutable
      }
    case .tls(let failure):
      switch failure.cause {
      case .certificate: self = .tlsCertificateError
      case .version: self = .tlsProtocolBlocked
      case .cipher: self = .tlsCipherBlocked
      default: self = .tlsProtocolError
      }
    case .refusedByParent: self = .parentRefused
    case .overLimit(let refusal): self = refusal == .userShare ? .rateLimited : .connectionLimitReached
    case .brokenParent(let failure), .preface(let failure): self.init(ofServer: failure, hasResponded: false)
    }
  }

  /// The outcome of an exchange that the server's side has broken.
  package init(ofServer failure: StreamFailure, hasResponded: Bool) {
    switch failure {
    case .malformed: self = .httpProtocolError
    case .tls: self = hasResponded ? .httpResponseIncomplete : .tlsProtocolError
    case .reset, .closedEarly, .unprocessed, .requiresHTTP1, .peerLost, .evicted, .revoked:
      self = hasResponded ? .httpResponseIncomplete : .connectionTerminated
    }
  }
}
