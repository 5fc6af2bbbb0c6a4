import SallyportMetrics
import SallyportWire
import Testing

/// The limits on users and addresses hold over all workers, and give back what has ended.
@Suite struct QuotaTests {
  @Test func requestsBeyondTheRateGet429UntilTimeHasPassed() throws {
    try simulate { simulation in
      _ = try simulation.startGateway("limits: {request_rate_per_identity: 5}", workers: 2)
      simulation.server(.http1).answerEveryRequest()
      let clients = [simulation.client(), simulation.client()]

      #expect((0..<7).map { clients[$0 % 2].get().status } == [200, 200, 200, 200, 200, 429, 429])
      #expect(clients[0].get().head?.fields.value("retry-after") == "1")
      #expect(simulation.client(as: .token("bob")).get().status == 200)
      simulation.advance(past: .milliseconds(200)) { #expect(clients[0].get().status == 429) }
      #expect([clients[0].get().status, clients[0].get().status] == [200, 429])
    }
  }

  @Test func aRequestThatNoRuleAllowsSpendsNoneOfTheRate() throws {
    try simulate { simulation in
      _ = try simulation.startGateway("limits: {request_rate_per_identity: 1}")
      simulation.server(.http1).answerEveryRequest()
      let client = simulation.client()

      for _ in 0..<3 { #expect(client.get("http://unlisted.test/").status == 403) }
      #expect(client.get().status == 200)
    }
  }

  @Test func bandwidthIsSharedByAUsersTransfersInBothDirections() throws {
    try simulate { simulation in
      _ = try simulation.startGateway("limits: {bandwidth_per_identity: 1MiB}", workers: 2)
      let server = simulation.tunnelServer()
      let payload = Payload.bytes(4 << 20)
      let download = simulation.client(.http1).tunnel()
      simulation.client(.http1).tunnel().sendInPieces(payload)
      server.streams[0].sendInPieces(payload)

      // One second's worth is a burst, and each pipe may be one read ahead.
      simulation.advance(.seconds(4))
      #expect((5 << 20...5 << 20 + 256 << 10).contains(download.received.count + server.streams[1].received.count))
      simulation.advance(.seconds(4))
      #expect(download.received.isSame(as: payload))
      #expect(server.streams[1].received.isSame(as: payload))
    }
  }

  @Test func aReloadThatLiftsTheBandwidthLimitFreesATransferThatIsUnderWay() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {bandwidth_per_identity: 100KiB}")
      let server = simulation.tunnelServer()
      let tunnel = simulation.client().tunnel()
      server.streams[0].sendInPieces(Payload.bytes(4 << 20))
      #expect(tunnel.received.count < 1 << 20)

      try gateway.reload()
      simulation.advance(.seconds(2))
      #expect(tunnel.received.count == 4 << 20)
    }
  }

  @Test func aUsersTunnelsAreBoundedAndOneThatEndsMakesRoom() throws {
    try simulate { simulation in
      _ = try simulation.startGateway("limits: {tunnels_per_identity: 2}", workers: 2)
      simulation.tunnelServer()
      let clients = [simulation.client(), simulation.client()]
      let tunnels = clients.map { $0.tunnel() }

      #expect(clients[0].tunnel().refusal == "rate_limited")
      #expect(clients[0].begin("GET", hasBody: false, upgrade: "websocket").refusal == "rate_limited")
      tunnels[1].close()
      #expect(clients[0].tunnel().status == 200)
    }
  }

  @Test func aTunnelThatFailsToOpenGivesItsPlaceBack() throws {
    try simulate { simulation in
      _ = try simulation.startGateway("limits: {tunnels_per_identity: 1}")
      let client = simulation.client()

      for _ in 0..<3 { #expect(client.tunnel().refusal == "connection_refused") }
    }
  }

  @Test(arguments: ["connections", "connections_per_address"])
  func aConnectionBeyondALimitIsRefusedUntilOneCloses(limit: String) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {\(limit): 2}", workers: 2)
      let clients = (0..<3).map { _ in simulation.client() }
      #expect(clients.map(\.isOpen) == [true, true, false])
      #expect(gateway.counters.refusedConnections == [limit: 1])

      clients[0].reset()
      #expect(simulation.client().isOpen)
    }
  }

  @Test func aNewcomerEvictsTheOldestUnauthenticatedConnection() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {unauthenticated: 16}")
      let authenticated = simulation.client()
      let silent = (0..<16).map { _ in simulation.rawTCPClient() }

      #expect(simulation.client().isOpen)
      #expect(silent.map(\.isOver) == [true] + Array(repeating: false, count: 15))
      #expect(authenticated.isOpen)
      #expect(gateway.counters.cutConnections == ["unauthenticated": 1])
    }
  }

  @Test func slowHandshakesAndHeadsRunOutOfTimeWhileOthersAreServed() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(workers: 2)
      simulation.server(.http1).answerEveryRequest()
      for _ in 0..<200 { simulation.rawTCPClient().send([22, 3, 1]) }
      for _ in 0..<5 { simulation.rawClient(.http1, as: .none).send("GET http://app.corp.test/ HT") }
      #expect(simulation.client().get().status == 200)

      simulation.advance(.seconds(35))
      #expect(gateway.counters.handshakeFailures == ["timeout": 200])
      #expect(gateway.outcomes.count { $0 == .requestTimeout } == 5)
      #expect(gateway.openConnections == 1)
    }
  }
}
