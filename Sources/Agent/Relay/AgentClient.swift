package import FoundationEssentials
import Glibc
package import SallyportClient
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportTransport
package import SallyportWire

/// A client of an agent that runs in another process.
@NetworkActor package struct AgentClient {
  private static let pageTimeout: Interval = .seconds(5)

  private let address: Endpoint

  package nonisolated init(at address: Endpoint) {
    self.address = address
  }

  /// Returns the body of one of the agent's own pages.
  package func page(at path: String) async throws -> Data {
    let late = ClientError(.timedOut, "the agent at \(address) did not answer in time")
    return try await withTimeout(Self.pageTimeout, throwing: late) {
      let url = HTTPURL(origin: Origin(scheme: .http, server: address), path: path)
      let exchange = try await send(RequestHead("GET", url))
      defer { exchange.close() }
      return try await exchange.readAll(upTo: 1 << 20)
    }
  }

  /// Asks for a tunnel, and throws if it is refused.
  package func openTunnel(to server: Endpoint) async throws -> ClientExchange {
    let tunnel = try await send(RequestHead(connectingTo: server))
    // Another user may have taken the port while no agent had it.
    if let local = tunnel.details.local,
      let user = try SocketOwners().user(at: tunnel.details.remote, connectedTo: local), user != geteuid()
    {
      tunnel.close()
      throw ClientError(.refused, "another user listens on \(address), so it is not your agent")
    }
    return tunnel
  }

  /// Joins `local` to an open tunnel. When this returns, the agent has everything that was sent.
  package static func relay(between local: some RelayEndpoint, and tunnel: ClientExchange) async throws {
    let sent = Promise<Void>()
    let received = Promise<Void>()
    Task {
      let result = await Result { try await local.copy(into: tunnel) }
      sent.complete(result)
      // After a failure of the tunnel, what it has sent before is still delivered.
      if case .failure = result, tunnel.failure == nil { received.complete(result) }
    }
    Task { received.complete(await Result { try await tunnel.copy(into: local) }) }
    if let failure = tunnel.failure { sent.complete(.failure(failure)) }
    tunnel.onFailure = { [unowned tunnel] in sent.complete(.failure(tunnel.failure ?? .cancelled)) }
    do {
      defer { tunnel.close() }
      try await received.value()
      try await sent.value()
    }
    try await poll { NetworkActor.loop.lingeringSockets == 0 }
  }

  private func send(_ head: RequestHead) async throws -> ClientExchange {
    let exchange = try await ClientExchange.start(head, at: address)
    guard try await exchange.response().isSuccess else { throw await exchange.readRefusal(orFrom: .agent) }
    return exchange
  }
}
