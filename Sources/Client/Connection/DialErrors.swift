import FoundationEssentials
import Glibc
import SallyportMetrics
package import SallyportTransport
import SallyportWire

extension ClientError.Code {
  fileprivate init(_ outcome: Outcome) {
    self.init(rawValue: outcome.rawValue)
  }
}

extension ClientError {
  /// Describes the failure of a `ConnectAttempt` to a server. Its code is the outcome that the gateway would record.
  init(reaching server: Endpoint, _ error: any Error) {
    switch error {
    case let failure as ResolutionFailure:
      self.init(Code(Outcome(failure)), "cannot look up \(server.host): \(failure)")
    case let failure as DialFailure:
      self.init(Code(Outcome(failure)), failure.description(reaching: server))
      if case .system(let cause) = failure {
        underlyingError = POSIXErrorCode(rawValue: cause.code).map { POSIXError($0) }
      }
      if case .preface(let cause) = failure { isUnprocessed = cause.isUnprocessed }
    default: self.init(wrapping: error)
    }
  }

  /// Describes the failure of a `ConnectAttempt` to the gateway, whose first hop may be a local proxy.
  package init(reachingGateway route: Route, _ error: any Error) {
    switch error {
    case DialFailure.tls(let failure) where failure.cause == .certificate:
      self.init(
        .gatewayUntrusted, "the certificate of the gateway at \(route.server) is not trusted: \(failure.detail)")
    case DialFailure.preface(.tls(let detail)):
      self.init(.unauthenticated, "the gateway at \(route.server) did not take the client certificate: \(detail)")
    case DialFailure.preface:
      self.init(.gatewayUnreachable, "the gateway at \(route.server) closed the connection, or does not speak HTTP/2")
      wasConnected = true
    default:
      let isFirstHop = if case DialFailure.system = error { true } else { error is ResolutionFailure }
      let cause = ClientError(reaching: isFirstHop ? route.hop : route.server, error)
      let unreachable = ClientError(.gatewayUnreachable, "cannot reach the gateway: \(cause)", underlyingError: cause)
      self = cause.code == .cancelled ? cause : unreachable
      wasConnected = error is DialFailure && !isFirstHop
    }
  }
}

extension DialFailure {
  fileprivate func description(reaching server: Endpoint) -> String {
    switch self {
    case .system(let error): "cannot connect to \(server): \(error)"
    case .overLimit: "cannot connect to \(server): no descriptor is left"
    case .tls(let failure) where failure.cause == .certificate:
      "the certificate of \(server) is not trusted: \(failure.detail)"
    case .tls(let failure) where failure.cause == .version:
      "\(server) speaks no TLS version that both the session and the gateway allow"
    case .tls(let failure): "TLS with \(server) failed: \(failure.detail)"
    case .preface(let failure): ClientError(failure).description
    case .refusedByParent(let status): "the local proxy answered \(status) when asked for \(server)"
    case .brokenParent: "the local proxy broke off when asked for \(server)"
    }
  }
}
