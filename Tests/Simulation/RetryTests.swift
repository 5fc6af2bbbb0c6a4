import SallyportMetrics
import SallyportWire
import Testing

/// A request is sent again only if that can't make a server act on it twice, or if twice is harmless.
@Suite struct RetryTests {
  /// Starts a gateway and a server with one pooled connection between them, which has answered one request.
  private func warmPool(_ kind: SimulatedServer.Kind, in simulation: Simulation) throws -> (
    SimulatedGateway, SimulatedServer
  ) {
    let gateway = try simulation.startGateway(kind.servers)
    let server = simulation.server(kind)
    simulation.client().get(kind.url)
    server.requests[0].respond()
    return (gateway, server)
  }

  @Test(arguments: clientProtocols, SimulatedServer.Kind.http)
  func anIdempotentRequestSurvivesAStaleConnection(over httpProtocol: HTTPProtocol, to kind: SimulatedServer.Kind)
    throws
  {
    try simulate { simulation in
      let (gateway, server) = try warmPool(kind, in: simulation)
      let body = Payload.bytes(100_000)
      let request = simulation.client(httpProtocol).request("PUT", kind.url, body: body)

      server.connections[0].reset()
      try #require(server.requests.count == 3)
      #expect(server.requests[2].received.isSame(as: body))
      server.requests[2].respond()
      #expect(request.text == "ok")
      #expect(gateway.attempts.map(\.isReusedConnection) == [true, false])
    }
  }

  @Test(arguments: SimulatedServer.Kind.http)
  func aPostThatReachedTheServerIsNeverRepeated(to kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      let (gateway, server) = try warmPool(kind, in: simulation)
      let request = simulation.client().request("POST", kind.url, body: [1])

      server.connections[0].reset()
      #expect(request.refusal == "connection_terminated")
      #expect(server.requests.count == 2)
      #expect(gateway.attempts.count == 1)
    }
  }

  @Test(arguments: [(256 << 10, true), (256 << 10 + 1, false)])
  func onlyABodyWithinTheRetryBufferIsSentAgain(size: Int, isRepeated: Bool) throws {
    try simulate { simulation in
      let (_, server) = try warmPool(.http1, in: simulation)
      simulation.client().request("PUT", body: Payload.bytes(size))

      server.connections[0].reset()
      #expect(server.requests.count == (isRepeated ? 3 : 2))
    }
  }

  @Test func aRetryInTheMiddleOfAnUploadSendsTheWholeBodyAndItsTrailers() throws {
    try simulate { simulation in
      let (_, server) = try warmPool(.h2c, in: simulation)
      let upload = simulation.client().begin("PUT")
      upload.send("before ")

      server.connections[0].reset()
      upload.send("after")
      var trailers = Fields()
      trailers.append("Checksum", "7")
      upload.finish(trailers: trailers)
      #expect(server.requests[2].text == "before after")
      #expect(server.requests[2].trailers?.value("checksum") == "7")
    }
  }

  @Test(arguments: SimulatedServer.Kind.http)
  func aNewConnectionThatBreaksEarnsNoRetry(to kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(kind.servers)
      simulation.server(kind).onRequest = { exchange in simulation.after(.seconds(0), exchange.connection.reset) }

      #expect(simulation.client().get(kind.url).refusal == "connection_terminated")
      #expect(gateway.dials.count == 1)
    }
  }

  @Test func aRetryAvoidsThePoolsOtherConnections() throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      let server = simulation.server(.http1)
      let client = simulation.client()
      for _ in 0..<3 { client.get() }
      for request in server.requests { request.respond() }

      client.get()
      server.requests[3].connection.reset()
      #expect(server.connections.count == 4)
      #expect(server.requests[4].connection === server.connections[3])
    }
  }

  @Test(arguments: SimulatedServer.Kind.http)
  func aRequestWhoseResponseHasBegunIsNotRetried(to kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      let (gateway, server) = try warmPool(kind, in: simulation)
      let request = simulation.client().get(kind.url)
      server.requests[1].beginResponse(length: 10)
      server.requests[1].send("half")

      server.connections[0].reset()
      #expect(request.text == "half")
      #expect(request.failure != nil)
      #expect(server.requests.count == 2)
      #expect(gateway.outcomes.last == .httpResponseIncomplete)
    }
  }

  @Test func anInterimResponseAlsoRulesOutARetry() throws {
    try simulate { simulation in
      let (_, server) = try warmPool(.http1, in: simulation)
      let request = simulation.client().get()
      server.requests[1].beginResponse(103)

      server.connections[0].reset()
      #expect(request.refusal == "connection_terminated")
      #expect(server.requests.count == 2)
    }
  }

  @Test func aPostOnARefusedStreamIsSentAgain() throws {
    try simulate { simulation in
      let (gateway, server) = try warmPool(.h2c, in: simulation)
      let request = simulation.client().request("POST", body: Array("order".utf8))

      server.requests[1].refuseStream()
      #expect(server.requests[2].text == "order")
      server.requests[2].respond()
      #expect(request.status == 200)
      #expect(gateway.attempts.map(\.status) == [nil, 200])
    }
  }

  @Test func aServerThatRefusesEveryStreamGetsFiveTries() throws {
    try simulate { simulation in
      let (_, server) = try warmPool(.h2c, in: simulation)
      server.onRequest = { $0.refuseStream() }

      #expect(simulation.client().request("POST", body: [1]).refusal == "connection_terminated")
      #expect(server.requests.count == 1 + 5)
    }
  }

  @Test(arguments: [SimulatedServer.Kind.http1, .h2c])
  func aPostDoesNotTakeAConnectionWhoseFINTheLoopHasYetToSee(to kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      _ = try simulation.startGateway(kind.servers)
      let server = simulation.server(kind).answerEveryRequest()
      // The client's socket is the older one, so the gateway polls it first.
      let client = simulation.client()
      client.get()

      let request = simulation.act {
        server.connections[0].finishWriting()
        return client.request("POST", body: [1])
      }
      #expect(request.status == 200)
      #expect(server.requests.count == 2)
      #expect(server.requests[1].connection === server.connections[1])
    }
  }

  @Test func aPostThatCrossesAServersCloseOnTheWireIsNotRepeated() throws {
    try simulate { simulation in
      let (_, server) = try warmPool(.http1, in: simulation)
      server.connections[0].wire.dropsPackets = true
      let request = simulation.client().request("POST", body: [1])

      // The server never saw it, but the gateway can't know that.
      server.connections[0].reset()
      #expect(request.refusal == "connection_terminated")
      #expect(server.connections.count == 1)
    }
  }

  @Test func aServerThatDrainsLosesNoPost() throws {
    try simulate { simulation in
      simulation.network.conditions.latency = 5...5
      _ = try simulation.startGateway(SimulatedServer.Kind.h2c.servers)
      let server = simulation.server(.h2c).answerEveryRequest()
      let client = simulation.client()
      simulation.advance(.seconds(1))

      let requests = (0..<40).map { index in
        if index == 20 { server.connections[0].drain() }
        defer { simulation.advance(.milliseconds(2)) }
        return client.request("POST", "http://app.corp.test/\(index)", body: [1])
      }
      simulation.advance(.seconds(1))
      #expect(requests.allSatisfy { $0.status == 200 })
      #expect(server.requests.map(\.path).sorted() == (0..<40).map { "/\($0)" }.sorted())
      #expect(server.connections.count == 2)
    }
  }

  @Test func aServerThatRequiresHTTP1IsOfferedItAloneForTenMinutes() throws {
    try simulate { simulation in
      _ = try simulation.startGateway("timeouts: {keep_alive: 1h}")
      let server = simulation.server(.https)
      var versions: [HTTPProtocol] = []
      server.onRequest = { exchange in
        versions.append(exchange.isOverHTTP2 ? .h2 : .http1)
        if exchange.isOverHTTP2 { exchange.requireHTTP1() } else { exchange.respond() }
      }
      let client = simulation.client()

      #expect(client.request("POST", "https://app.corp.test/", body: []).status == 200)
      for _ in 0..<11 {
        simulation.advance(.seconds(50))
        client.get("https://app.corp.test/")
      }
      #expect(versions == [.h2] + Array(repeating: .http1, count: 12))
      simulation.advance(.seconds(51))
      client.get("https://app.corp.test/")
      #expect(versions.suffix(2) == [.h2, .http1])
    }
  }

  @Test func aClientThatLeavesDuringARetryEndsIt() throws {
    try simulate { simulation in
      let (gateway, server) = try warmPool(.http1, in: simulation)
      let request = simulation.client().get()
      simulation.dropPackets()
      server.connections[0].reset()

      request.close()
      #expect(gateway.outcomes.last == .clientClosed)
      #expect(gateway.attempts.count == 2)
    }
  }
}
