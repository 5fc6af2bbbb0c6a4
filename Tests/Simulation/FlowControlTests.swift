import SallyportMetrics
import SallyportWire
import Testing

/// A slow receiver slows its sender and nobody else, and the gateway holds a bounded amount meanwhile.
@Suite struct FlowControlTests {
  /// More than all the windows and buffers between a sender and its receiver.
  private static let large = Payload.bytes(32 << 20)
  /// What a sender can get rid of while its receiver reads nothing. Most of it is HTTP/2 windows.
  private static let bound = 6 << 20

  @Test(arguments: clientProtocols, SimulatedServer.Kind.http)
  func aDownloadWaitsForItsClient(over httpProtocol: HTTPProtocol, from kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(kind.servers)
      let server = simulation.server(kind)
      let request = simulation.client(httpProtocol).get(kind.url)
      request.pauseReading()

      server.requests[0].respond(body: Self.large)
      #expect(server.requests[0].sentCount < Self.bound)
      request.resumeReading()
      #expect(request.received.isSame(as: Self.large))
      #expect(gateway.buffersInUse <= 1, "only the log's batch")
    }
  }

  @Test(arguments: clientProtocols, SimulatedServer.Kind.http)
  func anUploadWaitsForItsServer(over httpProtocol: HTTPProtocol, to kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      _ = try simulation.startGateway(kind.servers)
      let server = simulation.server(kind)
      server.onRequest = { $0.pauseReading() }

      let request = simulation.client(httpProtocol).request("POST", kind.url, body: Self.large)
      // The window from a device grows to 16 MiB.
      #expect(request.sentCount < 20 << 20)
      server.requests[0].resumeReading()
      #expect(server.requests[0].received.isSame(as: Self.large))
    }
  }

  @Test(arguments: clientProtocols)
  func aTunnelThatIsStuckOneWayStillCarriesTheOther(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      let server = simulation.tunnelServer()
      let tunnel = simulation.client(httpProtocol).tunnel()
      tunnel.pauseReading()
      server.streams[0].sendInPieces(Self.large)
      #expect(server.streams[0].sentCount < Self.bound)

      tunnel.send("upstream")
      #expect(server.streams[0].text == "upstream")
      tunnel.resumeReading()
      #expect(tunnel.received.isSame(as: Self.large))
    }
  }

  @Test func anUploadWaitsWhileThereIsNoConnection() throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      simulation.dropPackets()

      for httpProtocol in clientProtocols {
        #expect(simulation.client(httpProtocol).request("POST", body: Self.large).sentCount < 1 << 20)
      }
    }
  }

  @Test func aStuckStreamHoldsUpNoOtherOnEitherConnection() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(SimulatedServer.Kind.h2c.servers)
      let server = simulation.server(.h2c)
      let client = simulation.client()
      client.get().pauseReading()
      server.requests[0].respond(body: Self.large)

      let other = client.get()
      server.requests[1].respond(body: Payload.bytes(1 << 20))
      #expect(other.hasEnded && other.received.count == 1 << 20)
      #expect(server.connections.count == 1)
    }
  }

  @Test(arguments: clientProtocols)
  func shortWritesAndTinyBuffersLoseNoByte(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      simulation.network.conditions = .init(bufferSize: 100, hasShortWrites: true)
      _ = try simulation.startGateway()
      let server = simulation.server(.http1)
      let request = simulation.client(httpProtocol).request("POST", body: Payload.bytes(30_000, key: 1))

      server.requests[0].respond(body: Payload.bytes(30_000, key: 2))
      #expect(server.requests[0].received.isSame(as: Payload.bytes(30_000, key: 1)))
      #expect(request.received.isSame(as: Payload.bytes(30_000, key: 2)))
    }
  }

  @Test func anIdleTunnelHoldsNoBuffer() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.tunnelServer()
      for httpProtocol in clientProtocols {
        simulation.client(httpProtocol).tunnel().sendInPieces(Payload.bytes(500_000))
      }

      #expect(server.streams.map(\.received.count) == [500_000, 500_000])
      #expect(gateway.buffersInUse == 0)
    }
  }

  @Test func aUserWithTooManyStalledTransfersLosesTheConnectionThatHasMost() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {stalled_per_identity: 3}")
      simulation.tunnelServer().onStream = { $0.sendInPieces(Self.large) }
      let clients = [simulation.client(), simulation.client(), simulation.client(as: .token("bob"))]
      for (client, count) in zip(clients, [3, 1, 3]) {
        simulation.act { for _ in 0..<count { client.tunnel().pauseReading() } }
      }

      simulation.advance(.milliseconds(400))
      #expect(clients.map(\.isOpen) == [false, true, true])
      #expect(gateway.counters.cutConnections == ["stalled": 1])
    }
  }
}
