import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The decision whether a request is sent again, when the server's stream fails before the response has begun.
extension ForwardedRequest {
  /// A server that closes within this time of the request is taken not to have read it.
  private static let refusalTime: Interval = .seconds(1)

  /// Whether to send the request again after the server's stream has failed. It also steers the next attempt.
  func mayRetry(after failure: StreamFailure) -> Bool {
    guard retryBuffer != nil else { return false }
    let couldFareBetter: Bool
    if case .requiresHTTP1 = failure {
      worker.upstreams.http1OnlyServers.insert(permit.origin.server)
      permit.destination.cachedPool = nil
      connector?.fallBackToHTTP1()
      couldFareBetter = true
    } else {
      // A connection that was new can't have been stale, so the fault is the member's.
      let hasOtherMember = !isConnectionReused && connector?.setMemberAside() == true
      couldFareBetter = isConnectionReused || hasOtherMember
      if !hasOtherMember, isServerFull(after: failure) {
        return (request.isIdempotent || failure.isUnprocessed) && retryBuffer?.allowsRetryAtFullServer() == true
      }
    }
    return retryBuffer?.allowsRetry(after: failure, ifProcessed: couldFareBetter && request.isIdempotent) == true
  }

  /// Whether the server dropped the request because it has too many connections. A full server closes new
  /// connections unread, which is how its limit is learnt. It also closes idle ones to make room.
  private func isServerFull(after failure: StreamFailure) -> Bool {
    guard failure.isAbruptClose || failure == .unprocessed, metrics.connection?.networkProtocolName == .http1,
      let sentAt = metrics.requestStartDate, .now < sentAt + Self.refusalTime
    else { return false }
    let limits = worker.upstreams.serverLimits
    let server = countedServer
    return isConnectionReused ? limits.hasLearntLimit(for: server) : limits.noteRefusal(of: identity.user, by: server)
  }
}
