package import SallyportClient
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportTransport
package import SallyportWire

extension Session {
  /// Joins `local` to a server. When this returns, the process may exit without losing anything that was sent.
  @NetworkActor package func tunnel(_ local: some RelayEndpoint, to server: Endpoint) async throws {
    let job = Job(isTunnel: true, in: self)
    try await job.run { [router] in
      let remote = try await job.openTunnel(to: server)
      job.stopTimeouts()
      try await job.relay(between: local, and: remote)
      guard let exchange = remote as? ClientExchange else { return }
      try await poll { exchange.wireCounts.requestBodyBytesSent == exchange.sentCount || exchange.failure != nil }
      if let failure = exchange.failure, exchange.wireCounts.requestBodyBytesSent < exchange.sentCount { throw failure }
      // Any response shows that the gateway has read everything that was sent before the request.
      try? await router.access.gatewayClient.open(.routes).close()
    }
    job.end()
    try await poll { NetworkActor.loop.lingeringSockets == 0 }
  }
}

extension Job {
  /// Connects to a server by the route that the gateway has set for it. The stream is closed when the job ends.
  func openTunnel(to server: Endpoint) async throws -> AsyncByteStream {
    let attempt = newAttempt(RequestHead(connectingTo: server))
    let remote = try await session.router.openStream(to: server, isSecure: false, recordingIn: attempt)
    atEnd(remote.close)
    return remote
  }
}

/// Polls a condition. It is for the last bytes of a stream, since no callback says when they have left.
@NetworkActor func poll(until isMet: () -> Bool) async throws {
  while !isMet() { try await Task.sleep(for: .milliseconds(5)) }
}
