import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// What becomes of a running request when the configuration, the registry or the time may have changed its right.
extension ForwardedRequest {
  func reauthorize() {
    guard isLive else { return }
    do {
      let renewed = try worker.renew(permit, for: request, noting: record)
      try checkRequestFits(renewed)
      permit = renewed
      connector?.replan(along: route, with: permit)
      // What was being looked up or dialled followed the old rules.
      guard let server else { return retry() }
      try checkConnection(along: route, server: server.verifiedServer, parent: server.verifiedParent)
    } catch {
      end(Termination(revokedFor: error))
    }
  }

  /// Throws if the request, as it has been prepared, may not go on under a renewed permit. If it may go on only where
  /// it is, it loses its retries.
  private func checkRequestFits(_ renewed: borrowing Permit) throws(Termination) {
    // A ticket may travel only on a route that was pinned for its user.
    let isPinnedForUser = connector?.route.owner != nil && renewed.identity.user == identity.user
    if renewed.rule.signOn == .kerberos, !isPinnedForUser {
      guard server != nil else {
        throw Termination(.notAllowed, cause: "the request must now be signed on differently")
      }
      retryBuffer = nil
    }
    // The head was written for the old origin, so it can't be sent to another. One that is under way over TLS may end.
    guard renewed.origin != permit.origin else { return }
    guard server != nil, metrics.connection?.tlsVersion != nil else {
      throw Termination(.plaintextRefused, cause: "the rule's tls has changed")
    }
    retryBuffer = nil
  }
}
