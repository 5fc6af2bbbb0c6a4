import SallyportMetrics
package import SallyportTransport
import SallyportWire

extension ClientError {
  /// Describes the failure of a `ConnectAttempt` to a server.
  ///
  /// The codes are public API, and are coarser than the gateway's `Outcome`s: every system error and every failure of the
  /// local proxy is `connection_refused`, and a blocked cipher is `tls_protocol_error`.
  init(reaching server: Endpoint, _ error: any Error) {
    switch error {
    case let failure as ResolutionFailure: self.init(.dnsError, "cannot look up \(server.host): \(failure)")
    case DialFailure.system(let error): self.init(.connectionRefused, "cannot connect to \(server): \(error)")
    case DialFailure.tls(let failure):
      switch Outcome(DialFailure.tls(failure)) {
      case .tlsCertificateError:
        self.init(.tlsCertificateError, "the certificate of \(server) is not trusted: \(failure.detail)")
      case .tlsProtocolBlocked:
        self.init(.tlsProtocolBlocked, "\(server) speaks no TLS version that both the session and the gateway allow")
      default: self.init(.tlsProtocolError, "TLS with \(server) failed: \(failure.detail)")
      }
    case DialFailure.preface(let failure): self.init(failure)
    case DialFailure.refusedByParent(let status):
      self.init(.connectionRefused, "the local proxy answered \(status) when asked for \(server)")
    case DialFailure.brokenParent: self.init(.connectionRefused, "the local proxy broke off when asked for \(server)")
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
    default:
      let isFirstHop = if case DialFailure.system = error { true } else { error is ResolutionFailure }
      let cause = ClientError(reaching: isFirstHop ? route.hop : route.server, error)
      self = cause.code == .cancelled ? cause : ClientError(.gatewayUnreachable, "cannot reach the gateway: \(cause)")
    }
  }
}
