import SallyportMetrics
import SallyportTransport
package import SallyportWire

extension Session {
  /// Joins `near` to a server. When this returns, the process may exit without losing anything that was sent.
  @Network package func tunnel(_ near: some RelayEnd, to server: Endpoint) async throws {
    let job = Job(isTunnel: true, in: self)
    try await job.run { [router] in
      let attempt = job.newAttempt(RequestHead(connectingTo: server))
      let far = try await router.conduit(to: server, isSecure: false, noting: attempt)
      job.atEnd(far.close)
      job.stopTimeouts()
      try await job.relay(between: near, and: far)
      guard let exchange = far as? Exchange else { return }
      try await poll { exchange.wireCounts.requestBodyBytesSent == exchange.sentCount || exchange.failure != nil }
      if let failure = exchange.failure, exchange.wireCounts.requestBodyBytesSent < exchange.sentCount { throw failure }
      // Any answer shows that the gateway has read all that went before the question.
      try? await router.access.uplink.open("GET", "routes").close()
    }
    job.end()
    try await poll { Network.loop.lingeringSockets == 0 }
  }
}

/// For the last bytes of a stream, whose leaving nothing announces.
@Network private func poll(until isMet: () -> Bool) async throws {
  while !isMet() { try await Task.sleep(for: .milliseconds(5)) }
}
