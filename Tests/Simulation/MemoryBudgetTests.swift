import SallyportConfiguration
import SallyportMetrics
import SallyportProxy
import SallyportWire
import Testing

/// All buffers stay within one budget, and the user who holds the most gives way.
@Suite struct MemoryBudgetTests {
  private static let large = Payload.bytes(4 << 20)
  private static let budget = 4 << 20

  @Test(arguments: clientProtocols, [SimulatedServer.Kind.http1, .h2c])
  func unreadDownloadsCostOnlyTheirUser(over httpProtocol: HTTPProtocol, from kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {memory: 4MiB}\n\(kind.servers)", workers: 2)
      simulation.server(kind).onRequest = { $0.respond(body: Self.large) }
      let bob = simulation.client(.http1, as: .token("bob"))
      let paused = simulation.act { unreadDownload(on: bob) }

      for _ in 0..<60 {
        let client = simulation.client(httpProtocol)
        simulation.act { unreadDownload(on: client) }
        #expect(gateway.shared.memory.usedBytes <= Self.budget)
      }

      #expect(Set(gateway.records.filter { $0.user == "alice" }.map(\.outcome)) == [.overloaded])
      paused.resumeReading()
      #expect(paused.received.isSame(as: Self.large))
    }
  }

  @Test func throttledTransfersCountToo() throws {
    try simulate { simulation in
      let kind = SimulatedServer.Kind.h2c
      let gateway = try simulation.startGateway("limits: {memory: 4MiB, bandwidth_per_identity: 1KiB}\n\(kind.servers)")
      simulation.server(kind).onRequest = { $0.respond(body: Self.large) }
      let client = simulation.client()

      for _ in 0..<40 { client.get() }
      #expect(gateway.shared.memory.usedBytes <= Self.budget)
      #expect(Set(gateway.outcomes) == [.overloaded])
    }
  }

  @Test func bodiesThatAreKeptForARetryCountToo() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {memory: 4MiB}")
      simulation.server(.http1)
      let client = simulation.client()

      let uploads = (0..<40).map { _ in client.request("PUT", body: Payload.bytes(200_000)) }
      #expect(gateway.shared.memory.usedBytes <= Self.budget)
      #expect(uploads.count { $0.refusal == "overloaded" && $0.status == 503 } >= 19)
    }
  }

  @Test func theUnfinishedHeadsOfStrangersCountAsOneUsers() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {memory: 1MiB}")
      simulation.server(.http1).answerEveryRequest()
      let member = simulation.client()

      for _ in 0..<40 {
        simulation.rawClient(.http1, as: .none).send(
          "GET http://app.corp.test/ HTTP/1.1\r\nA: " + String(repeating: "a", count: 60_000))
      }
      simulation.advance(.milliseconds(400))
      #expect(gateway.shared.memory.usedBytes <= 1 << 20)
      #expect(gateway.counters.cutConnections.keys.sorted() == ["memory"])
      #expect(member.get().status == 200)
    }
  }

  @Test(arguments: [true, false])
  func unfinishedHandshakesAndHTTP2HeadsCountToo(isHandshake: Bool) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {memory: 1MiB}")
      let preface = Array("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".utf8) + [0, 0, 0, 4, 0, 0, 0, 0, 0]
      let headWithoutEnd: [UInt8] = [0, 0, 1, 1, 0, 0, 0, 0, 1, 0x82]

      for _ in 0..<40 {
        if isHandshake {
          simulation.rawTCPClient().send([22, 3, 1])
        } else {
          simulation.rawClient(.h2, as: .none).send(preface + headWithoutEnd)
        }
      }
      simulation.advance(.milliseconds(400))
      #expect((1...16).contains(gateway.openConnections))
      #expect(gateway.counters.cutConnections.keys.sorted() == ["memory"])
    }
  }

  @Test func aClosedConnectionThatStillHoldsBytesCanBeMadeToGiveWay() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {memory: 1MiB}")
      simulation.server(.http1).onRequest = { $0.respond(body: Payload.bytes(100_000)) }

      for _ in 0..<60 {
        let client = simulation.rawClient(.http1)
        client.pauseReading()
        client.send("GET http://app.corp.test/ HTTP/1.0\r\n\r\n")
      }
      simulation.advance(.milliseconds(400))
      #expect(gateway.shared.memory.usedBytes <= 1 << 20)
      #expect(gateway.counters.cutConnections["memory", default: 0] > 0)
    }
  }

  @Test func theDefaultsFollowWhatTheProcessMayUse() throws {
    try simulate { simulation in
      simulation.memoryLimit = 1 << 20
      let gateway = try simulation.startGateway()

      let clients = (0..<25).map { _ in simulation.client() }
      #expect(gateway.shared.memory.bytes(under: gateway.workers[0].snapshot.configuration.limits) == 256 << 10)
      #expect(clients.count(where: \.isOpen) == 24)
      #expect(gateway.counters.refusedConnections == ["memory": 1])
    }
  }

  @discardableResult private func unreadDownload(on client: SimulatedClient) -> ClientExchange {
    let download = client.get()
    download.pauseReading()
    return download
  }
}
