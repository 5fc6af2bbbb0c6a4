import SallyportMetrics
import SallyportWire
import Testing

/// A peer that has vanished is found, and what shares its fate is retired.
@Suite struct LivenessTests {
  /// Fills the pools of both workers with eight idle connections in all, and returns a client of each worker.
  private func fillPools(of server: SimulatedServer, in simulation: Simulation) -> [SimulatedClient] {
    let clients = [simulation.client(), simulation.client()]
    for number in 0..<8 { clients[number % 2].get() }
    for request in server.requests { request.respond() }
    server.answerEveryRequest()
    simulation.advance(.seconds(5))
    return clients
  }

  @Test(arguments: [SimulatedServer.Kind.http1, .h2c], ["GET", "POST"])
  func connectionsThatAFirewallHasForgottenFailOneRequestAtMost(kind: SimulatedServer.Kind, method: String) throws {
    try simulate { simulation in
      _ = try simulation.startGateway(kind.servers, workers: 2)
      let server = simulation.server(kind)
      let clients = fillPools(of: server, in: simulation)
      for connection in server.connections { connection.wire.dropsPackets = true }

      let first = clients[0].request(method)
      simulation.advance(past: .seconds(3)) { #expect(first.status == nil) }
      #expect(first.status == (method == "GET" ? 200 : 502))
      #expect((0..<8).allSatisfy { clients[$0 % 2].request(method).status == 200 })
    }
  }

  @Test(arguments: [true, false])
  func aRequestThatIsAcknowledgedAndNeverAnsweredRetiresTheIdleConnections(clientGivesUp: Bool) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("timeouts: {response: 10s}", workers: 2)
      let server = simulation.server(.http1)
      let clients = fillPools(of: server, in: simulation)
      server.onRequest = { _ in }

      let request = clients[0].get()
      simulation.advance(.seconds(9))
      #expect(gateway.idleServerConnections == 7)
      if clientGivesUp { request.close() } else { simulation.advance(.seconds(2)) }
      #expect(gateway.idleServerConnections == 0)
    }
  }

  @Test(arguments: SimulatedServer.Kind.http)
  func aSlowServerIsNotTakenForLost(kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      _ = try simulation.startGateway(kind.servers)
      let server = simulation.server(kind).answerEveryRequest(after: .seconds(20))
      let client = simulation.client()

      for _ in 0..<2 {
        let request = client.request("POST", kind.url)
        simulation.advance(.seconds(21))
        #expect(request.status == 200)
      }
      #expect(server.connections.count == 1)
    }
  }

  @Test func aServerThatVanishesWithBytesOnTheirWayIsFoundWithinSixMinutes() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.tunnelServer()
      let tunnel = simulation.client().tunnel()
      server.connections[0].wire.dropsPackets = true
      tunnel.send("hello")

      simulation.advance(.seconds(299))
      #expect(gateway.outcomes.isEmpty)
      simulation.advance(.seconds(17))
      #expect(gateway.outcomes == [.connectionTerminated])
      #expect(gateway.records.last?.cause == "the server has stopped answering")
    }
  }

  @Test(arguments: clientProtocols, [true, false])
  func aDeviceThatVanishesIsRecordedAsLost(over httpProtocol: HTTPProtocol, isQuiet: Bool) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.tunnelServer()
      let client = simulation.client(httpProtocol)
      client.tunnel()

      if isQuiet {
        client.wire?.missKeepAlives()
      } else {
        client.wire?.dropsPackets = true
        server.streams[0].send("hello")
      }
      simulation.advance(.seconds(316))
      #expect(gateway.outcomes == [.clientLost])
      #expect(server.streams[0].isOver)
    }
  }

  @Test func aDeviceThatHasOnlyStoppedReadingStays() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.tunnelServer().onStream = { $0.sendInPieces(Payload.bytes(1 << 20)) }
      let client = simulation.client(.http1)
      let tunnel = simulation.act {
        let tunnel = client.tunnel()
        tunnel.pauseReading()
        return tunnel
      }

      simulation.advance(.seconds(900))
      tunnel.resumeReading()
      #expect(gateway.outcomes.isEmpty)
      #expect(tunnel.received.count == 1 << 20)
    }
  }
}
