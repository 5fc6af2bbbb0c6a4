import SallyportMetrics
import SallyportProxy
import SallyportTransport
import SallyportWire
import Testing

/// A server gets no more connections than `max_connections`, or than it has shown that it takes.
@Suite struct ServerLimitTests {
  private func servers(limit: Int, _ more: String = "") -> String {
    "servers: [{host: app.corp.test, ports: [22, 80, 443], allow: 'group:staff', max_connections: \(limit)\(more)}]"
  }

  @Test(arguments: [1, 4])
  func requestsOnAllWorkersWaitTheirTurn(limit: Int) throws {
    try simulate { simulation in
      _ = try simulation.startGateway(servers(limit: limit), workers: 2)
      let server = simulation.server(.http1).answerEveryRequest(after: .milliseconds(500))
      let clients = [simulation.client(), simulation.client()]

      let requests = simulation.act { (0..<60).map { clients[$0 % 2].request("POST", body: [1]) } }
      simulation.advance(.milliseconds(60 / limit * 500 + 100))
      #expect(requests.allSatisfy { $0.status == 200 })
      #expect(server.peakConnections == limit)
    }
  }

  @Test func aWorkerThatIsNeverIdleStillHandsAConnectionOver() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(servers(limit: 1), workers: 2)
      simulation.server(.http1).answerEveryRequest(after: .milliseconds(100))
      let busy = simulation.client()
      let other = simulation.client(as: .token("bob"))
      busy.get()
      busy.get()

      let request = other.get()
      for _ in 0..<10 {
        busy.get()
        simulation.advance(.milliseconds(100))
      }
      #expect(request.status == 200)
    }
  }

  @Test func usersTakeTurns() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(servers(limit: 1))
      simulation.server(.http1).answerEveryRequest(after: .milliseconds(100))
      let greedy = simulation.client()
      for _ in 0..<50 { greedy.get() }

      let request = simulation.client(as: .token("bob")).get()
      simulation.advance(.milliseconds(300))
      #expect(request.status == 200)
    }
  }

  @Test(arguments: [SimulatedServer.Kind.http1, .h2c])
  func anIdleConnectionGivesWayToATunnel(kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      _ = try simulation.startGateway(servers(limit: 1, kind == .h2c ? ", protocol: h2c" : ""), workers: 2)
      let server = simulation.server(kind).answerEveryRequest()
      #expect(simulation.client().get().status == 200)

      #expect(simulation.client().tunnel(to: "app.corp.test:80").status == 200)
      #expect(server.peakConnections == 1)
    }
  }

  @Test func aTunnelWaitsUntilAnotherEndsOrTheResponseTimeoutHasPassed() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers(limit: 1))
      simulation.tunnelServer()
      let client = simulation.client()
      let tunnels = (0..<3).map { _ in client.tunnel() }
      #expect(gateway.shared.connectionGovernor.servers.statistics.full == 1)

      simulation.advance(.seconds(30))
      tunnels[0].close()
      #expect(tunnels.map(\.status) == [200, 200, nil])
      simulation.advance(past: .seconds(30)) { #expect(tunnels[2].status == nil) }
      #expect(tunnels[2].refusal == "connection_limit_reached")
    }
  }

  @Test func oneUsersTunnelsLeaveAQuarterOfTheLimitToOthers() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(servers(limit: 12), workers: 2)
      simulation.tunnelServer()
      let client = simulation.client()
      let tunnels = (0..<12).map { _ in client.tunnel() }
      #expect(tunnels.count { $0.status == 200 } == 9)
      #expect(simulation.client(as: .token("bob")).tunnel().status == 200)

      tunnels[9].close()
      tunnels[0].close()
      #expect(tunnels.suffix(2).map(\.status) == [200, nil])
    }
  }

  @Test(arguments: clientProtocols)
  func oneUsersUnreadDownloadsGiveWayToAnotherUser(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers(limit: 8), workers: 2)
      let large = Payload.bytes(2 << 20)
      simulation.server(.http1).onRequest = { $0.respond(body: large) }
      for _ in 0..<10 {
        let client = simulation.client(httpProtocol)
        simulation.act { client.get().pauseReading() }
      }
      simulation.advance(.seconds(10))
      #expect(gateway.records.isEmpty)

      let request = simulation.client(as: .token("bob")).get()
      simulation.advance(.milliseconds(1900))
      #expect(gateway.records.isEmpty)
      simulation.advance(.milliseconds(1500))
      #expect(request.received.isSame(as: large))

      simulation.advance(.seconds(10))
      // Two of her own waiting requests had their turn before his.
      let outcomes = gateway.records.filter { $0.user == "alice" }.map(\.outcome)
      #expect(outcomes == Array(repeating: .overloaded, count: 3))
    }
  }

  @Test(arguments: [(held: 6, isAnswered: true), (held: 8, isAnswered: false)])
  func nothingIsTakenFromAUserWithinTheShareOrWaitingForTheServer(held: Int, isAnswered: Bool) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers(limit: 8), workers: 2)
      let server = simulation.server(.http1)
      if isAnswered { server.onRequest = { $0.respond(body: Payload.bytes(2 << 20)) } }
      for index in 0..<8 {
        let client = index < held ? simulation.client() : simulation.client(as: .token("carol"))
        simulation.act { client.get().pauseReading() }
      }

      let request = simulation.client(as: .token("bob")).get()
      simulation.advance(.seconds(10))
      #expect(request.status == nil)
      #expect(gateway.records.isEmpty)
    }
  }

  @Test func aRuleWithoutALimitDoesNotLiftAnothersForTheSameMember() throws {
    try simulate { simulation in
      let rule = "allow: 'group:staff', cluster: [10.1.0.1]"
      _ = try simulation.startGateway(
        "servers: [{host: app.corp.test, \(rule), max_connections: 1}, {host: wiki.corp.test, \(rule)}]")
      let server = simulation.server(.http1)
      let client = simulation.client()

      for _ in 0..<5 { client.get() }
      client.get("http://wiki.corp.test/")
      #expect(server.requests.count == 2)
    }
  }

  @Test func aRequestThatMakesAServerCloseLimitsOnlyItsOwnUser() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(workers: 2)
      let server = simulation.server(.http1)
      let clients = [simulation.client(), simulation.client(as: .token("bob"))]
      for _ in 0..<8 { clients[1].get() }

      clients[0].get()
      server.requests[8].connection.reset()
      for _ in 0..<8 { clients[1].get() }
      #expect(server.requests.count == 17)
    }
  }

  @Test func aReloadThatRaisesTheLimitServesThoseWhoWait() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers(limit: 1))
      let server = simulation.server(.http1)
      let client = simulation.client()
      for _ in 0..<5 { client.get() }

      try gateway.reload(servers(limit: 3))
      #expect(server.requests.count == 3)
    }
  }

  @Test(arguments: [SimulatedServer.Kind.http1, .https])
  func aServersLimitIsLearntFromItsRefusalsAndForgottenAgain(kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(
        "servers: [{host: app.corp.test, allow: 'group:staff', protocol: http/1.1}]", workers: 2)
      simulation.network.conditions.latency = 1...1
      let server = simulation.server(kind).answerEveryRequest(after: .milliseconds(50))
      server.connectionLimit = 16
      let clients = [simulation.client(), simulation.client()]
      simulation.advance(.milliseconds(100))

      let requests = simulation.act { (0..<200).map { clients[$0 % 2].get(kind.url) } }
      simulation.advance(.milliseconds(1500))
      #expect(requests.allSatisfy { $0.status == 200 })
      #expect(gateway.shared.connectionGovernor.servers.statistics.learnt == 1)

      simulation.advance(.seconds(10))
      #expect(gateway.shared.connectionGovernor.servers.statistics.learnt == 0)
    }
  }

  @Test func aPostThatAFullServerMayHaveReadIsNotRepeated() throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      let server = simulation.server(.http1)
      let client = simulation.client()
      for _ in 0..<8 { client.get() }

      let post = client.request("POST", body: [1])
      server.requests[8].connection.reset()
      simulation.advance(.seconds(10))
      #expect(post.refusal == "connection_terminated")
      #expect(server.requests.count == 9)
    }
  }
}
