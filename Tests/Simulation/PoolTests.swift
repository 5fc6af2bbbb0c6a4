import SallyportMetrics
import SallyportWire
import Testing

/// Connections to servers are shared as far as that is safe, and closed when they are of no more use.
@Suite struct PoolTests {
  private let h2c = SimulatedServer.Kind.h2c.servers

  @Test(arguments: SimulatedServer.Kind.http)
  func oneConnectionServesClientAfterClient(to kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(kind.servers)
      let server = simulation.server(kind).answerEveryRequest()
      for login in [ClientLogin.certificate("alice"), .token("bob"), .certificate("laptop")] {
        #expect(simulation.client(.http1, as: login).get(kind.url).text == "ok")
      }
      #expect(server.connections.count == 1)
      #expect(gateway.records.map { $0.transactionMetrics[0].isReusedConnection } == [false, true, true])
    }
  }

  @Test(arguments: SimulatedServer.Kind.http)
  func anIdleConnectionIsClosedAfterThePoolTimeout(to kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(kind.servers)
      let server = simulation.server(kind).answerEveryRequest()
      let client = simulation.client()
      client.get(kind.url)
      simulation.advance(.seconds(40))
      client.get(kind.url)

      simulation.advance(past: .seconds(60)) { #expect(server.openConnections == 1) }
      #expect(server.openConnections == 0)
      #expect(gateway.idleServerConnections == 0)
    }
  }

  @Test(arguments: [(5, 4000), (1, 500), (600, 60000)])
  func aConnectionIsClosedBeforeTheTimeoutThatItsServerAnnounces(seconds: Int, keptMilliseconds: Int) throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      let server = simulation.server(.tcp)
      simulation.client().get()
      server.streams[0].send("HTTP/1.1 204 No Content\r\nKeep-Alive: timeout=\(seconds)\r\n\r\n")

      simulation.advance(past: .milliseconds(keptMilliseconds)) { #expect(!server.streams[0].isOver) }
      #expect(server.streams[0].hasEnded)
    }
  }

  @Test func bytesThatNobodyAskedForNeverBecomeAResponse() throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      let server = simulation.server(.tcp)
      let client = simulation.client()
      client.get()
      server.streams[0].send("HTTP/1.1 204 No Content\r\n\r\n")
      server.streams[0].send("HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nsecret")

      let next = client.get()
      #expect(next.status == nil)
      #expect(server.streams.count == 2)
    }
  }

  @Test func aConnectionWhoseClientLeftInTheMiddleOfAResponseIsNotReused() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      let request = simulation.client().get()
      server.requests[0].beginResponse(length: 10)

      request.close()
      #expect(server.requests[0].failure == .reset)
      #expect(gateway.idleServerConnections == 0)
    }
  }

  @Test func aBurstSharesOneHTTP2Connection() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(h2c)
      let server = simulation.server(.h2c)
      let client = simulation.client()
      let requests = simulation.act { (0..<50).map { client.get("http://app.corp.test/\($0)") } }

      for request in server.requests.reversed() { request.respond(body: Array(request.path.utf8)) }
      #expect(requests.map(\.text) == (0..<50).map { "/\($0)" })
      #expect(gateway.dials.count == 1)
    }
  }

  @Test func aFullHTTP2ConnectionGetsAnotherBesideIt() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(h2c)
      let server = simulation.server(.h2c)
      server.streamLimit = 2
      let client = simulation.client()

      simulation.act { for _ in 0..<5 { client.get() } }
      #expect(server.requests.count == 5)
      #expect(gateway.dials.count == 3)
    }
  }

  @Test func aBurstDialsAtMost32HTTP1ConnectionsAtOnce() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.dropPackets()
      let client = simulation.client()

      simulation.act { for _ in 0..<50 { client.get() } }
      #expect(gateway.dials.count == 32)
    }
  }

  @Test func requestsThatWaitForAFailingDialAllEndWithinOneConnectTimeout() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(h2c)
      simulation.dropPackets()
      let client = simulation.client()
      simulation.act { for _ in 0..<5 { client.get() } }

      simulation.advance(past: .seconds(10)) { #expect(gateway.dials.count == 1) }
      #expect(gateway.outcomes == Array(repeating: .connectionTimeout, count: 5))
    }
  }

  @Test func aWaitingRequestDialsWhenTheOneThatWasDiallingLeaves() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(h2c)
      let server = simulation.server(.h2c).answerEveryRequest()
      simulation.dropPackets()
      let client = simulation.client()
      let first = client.get()
      let second = client.get()

      server.start()
      first.close()
      #expect(second.text == "ok")
    }
  }

  @Test func aWaitingRequestThatLeavesIsNeverSent() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(h2c)
      let server = simulation.server(.h2c).answerEveryRequest()
      let client = simulation.client()
      simulation.network.conditions.latency = 50...50
      client.get("http://app.corp.test/first")

      client.get("http://app.corp.test/abandoned").close()
      simulation.advance(.seconds(1))
      #expect(server.requests.map(\.path) == ["/first"])
    }
  }

  @Test func idleConnectionsAreBounded() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {idle_server_connections: 2}")
      let server = simulation.server(.http1)
      let client = simulation.client()
      for _ in 0..<5 { client.get() }

      for request in server.requests { request.respond() }
      #expect(gateway.idleServerConnections == 2)
      #expect(server.openConnections == 2)
    }
  }

  @Test func theSurplusOfABurstTimesOutWhileOneConnectionStaysBusy() throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      let server = simulation.server(.http1)
      let client = simulation.client()
      for _ in 0..<3 { client.get() }
      for request in server.requests { request.respond() }
      server.answerEveryRequest()

      for _ in 0..<7 {
        simulation.advance(.seconds(10))
        client.get()
      }
      #expect(server.openConnections == 1)
      #expect(server.connections.count == 3)
    }
  }

  @Test func anHTTP2ConnectionThatAnswersNoPingIsPassedOver() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(h2c)
      let server = simulation.server(.h2c).answerEveryRequest()
      let client = simulation.client()
      client.get()
      server.connections[0].hang()
      client.get()
      simulation.advance(.seconds(5))

      #expect(client.get().text == "ok")
      simulation.advance(.seconds(60))
      #expect(gateway.outcomes == [.ok, .ok, .httpResponseTimeout])
      #expect(server.connections.count == 2)
    }
  }

  @Test func anHTTP2ConnectionThatAnswersThePingIsKept() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(h2c)
      let server = simulation.server(.h2c)
      let client = simulation.client()
      client.get()
      simulation.advance(.seconds(62))

      client.get()
      #expect(server.requests.count == 2)
      #expect(server.connections.count == 1)
    }
  }

  @Test func anUploadThatIsStuckAfterItsResponseKeepsNoConnection() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(h2c)
      let server = simulation.server(.h2c)
      server.onRequest = { $0.pauseReading() }
      // The body fits the server's window and the gateway's queue, but not the window alone.
      let request = simulation.client().request("POST", body: Payload.bytes(280 << 10))
      server.requests[0].beginResponse(413, length: 0)
      server.requests[0].finish()
      #expect(request.status == 413)

      simulation.advance(.seconds(61))
      #expect(server.openConnections == 0)
    }
  }

  @Test func aServerThatAllowsNoStreamKeepsNoConnection() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(h2c)
      let server = simulation.server(.h2c)
      server.streamLimit = 0
      let request = simulation.client().get()

      simulation.advance(.seconds(122))
      #expect(request.status == 504)
      #expect(server.openConnections == 0)
    }
  }

  @Test func aConnectionThatNTLMAuthenticatedServesOnlyItsClientAndClosesWithIt() throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      let server = simulation.server(.http1).answerEveryRequest()
      let owner = simulation.client()
      owner.request(headers: ["Authorization": "NTLM TlRMTVNTUAAB"])

      simulation.client().get()
      owner.get()
      #expect(server.requests.map { $0.connection === server.connections[0] } == [true, false, true])
      owner.reset()
      #expect(server.connections.map(\.wire.isClosedByPeer) == [true, false])
    }
  }

  @Test func eachWorkerHasAPoolOfItsOwn() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(workers: 2)
      let server = simulation.server(.http1).answerEveryRequest()

      for _ in 0..<4 { simulation.client().get() }
      #expect(server.connections.count == 2)
    }
  }
}
