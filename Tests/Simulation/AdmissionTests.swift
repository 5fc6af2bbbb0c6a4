import SallyportMetrics
import SallyportProxy
import SallyportWire
import Testing

/// Open connections come before handshakes, begun handshakes before fresh ones, and each address has a rate.
@Suite struct AdmissionTests {
  /// Starts many handshakes in one turn. `onEach` is called as each client becomes ready.
  @discardableResult private func wave(of count: Int, in simulation: Simulation, onEach: @escaping () -> Void = {})
    -> [SimulatedClient]
  {
    simulation.act {
      (0..<count).map { _ in SimulatedClient(.http1, as: .certificate("alice"), in: simulation, onReady: onEach) }
    }
  }

  @Test func aRoundTripInAnOpenTunnelWaitsForFewHandshakes() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.tunnelServer().onStream = { stream in stream.onEvent = { stream.send("pong") } }
      let tunnel = simulation.client(.http1).tunnel()
      var handshakesAtEachReply: [Int] = []
      tunnel.onEvent = {
        handshakesAtEachReply.append(gateway.counters.handshakes["new"] ?? 0)
        if handshakesAtEachReply.last != 101, tunnel.failure == nil { tunnel.send("ping") }
      }

      simulation.act {
        wave(of: 100, in: simulation)
        tunnel.send("ping")
      }
      #expect(zip(handshakesAtEachReply.dropFirst(), handshakesAtEachReply).map(-).max() ?? .max <= 4)
      tunnel.close()
    }
  }

  @Test func begunHandshakesFinishBeforeFreshOnesBegin() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      var begunCount = 0
      var mostUnfinished = 0

      wave(of: 100, in: simulation) {
        begunCount += 1
        mostUnfinished = max(mostUnfinished, begunCount - (gateway.counters.handshakes["new"] ?? 0))
      }
      #expect(gateway.counters.handshakes == ["new": 100])
      #expect(mostUnfinished <= 3)
    }
  }

  @Test func aDeviceThatHasLeftIsSentNothing() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let recorder = simulation.server(.tcp, at: "10.1.0.9", port: 443)
      simulation.sendClientHello(to: recorder.address)
      let clients = (0..<20).map { _ in simulation.rawTCPClient() }

      simulation.act {
        for client in clients {
          client.send(recorder.streams[0].received)
          client.finish()
        }
      }
      #expect(clients.allSatisfy { $0.isOver && $0.received.isEmpty })
      #expect(gateway.counters.handshakeFailures == ["closed": 20])
    }
  }

  @Test func hellosThatWaitDoNotCountAgainstTheirAddress() throws {
    try simulate { simulation in
      _ = try simulation.startGateway("limits: {unauthenticated_per_address: 25}")
      var clients: [SimulatedClient] = []

      clients += wave(of: 20, in: simulation) {
        if clients.count < 20 { clients += wave(of: 20, in: simulation) }
      }
      #expect(clients.count(where: \.isOpen) == 40)
    }
  }

  @Test(arguments: clientProtocols)
  func aUsersFloodOfRequestsIsReadInTurnsWithAnothers(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let flooders = (0..<(httpProtocol == .h2 ? 1 : 300)).map { _ in simulation.client(httpProtocol) }
      let other = simulation.client(httpProtocol, as: .token("bob"))
      other.get("http://unlisted.test/")

      let requests = simulation.act {
        (0..<300).map { flooders[$0 % flooders.count].get("http://unlisted.test/") } + [
          other.get("http://unlisted.test/")
        ]
      }
      #expect(requests.allSatisfy { $0.status == 403 })
      #expect(gateway.records.lastIndex { $0.user == "bob" } ?? .max < 140)
    }
  }

  @Test func oneAddressesHellosLeaveAQuarterOfTheRoomForUnauthenticatedConnections() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {unauthenticated: 120}")

      wave(of: 110, in: simulation)
      #expect(gateway.counters.refusedConnections.keys.sorted() == ["unauthenticated_per_address"])
      #expect((64...90).contains(gateway.counters.handshakes["new"] ?? 0))
    }
  }

  @Test func anAddressGetsNoMoreHandshakesThanItsRate() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {handshakes_per_address: 3}", workers: 2)

      #expect((0..<4).map { _ in simulation.client().isOpen } == [true, true, true, false])
      #expect(gateway.counters.refusedConnections == ["handshakes_per_address": 1])
      simulation.advance(.seconds(20))
      #expect((0..<2).map { _ in simulation.client().isOpen } == [true, false])
    }
  }

  @Test(arguments: clientProtocols)
  func aUserWhoIsRefusedTooOftenLosesTheConnectionAndTheirNeighbourDoesNot(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {refusals_per_address: 3}")
      let clients = [simulation.client(httpProtocol), simulation.client(httpProtocol, as: .token("bob"))]

      for _ in 0..<4 { #expect(clients[0].get("http://unlisted.test/").status == 403) }
      #expect(clients[1].get("http://unlisted.test/").status == 403)
      simulation.advance(.seconds(1))
      #expect(clients.map(\.isOpen) == [false, true])
      #expect(gateway.counters.cutConnections == ["refusals": 1])
    }
  }
}
