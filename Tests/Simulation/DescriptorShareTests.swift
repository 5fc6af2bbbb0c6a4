import SallyportMetrics
import SallyportProxy
import SallyportTransport
import SallyportWire
import Testing

/// No user and no server can take the descriptors that the others need. With a limit of 448 and two workers, 393 are
/// for traffic.
@Suite struct DescriptorShareTests {
  private let hosts = "dns: {servers: [10.0.0.53], hosts: {app.corp.test: 10.1.0.1, wiki.corp.test: 10.1.0.2}}"
  private let wiki = "http://wiki.corp.test/"

  @Test func oneUsersRequestsToAHungServerLeaveAQuarterFree() throws {
    try simulate { simulation in
      simulation.descriptorLimit = 448
      let gateway = try simulation.startGateway(hosts, workers: 2)
      simulation.server(.http1)
      simulation.server(.http1, at: "10.1.0.2").answerEveryRequest()
      let client = simulation.client()

      let requests = simulation.act { (0..<400).map { _ in client.get() } }
      #expect(gateway.descriptorsInUse == 295)
      #expect(requests.compactMap(\.status) == Array(repeating: 429, count: 106))
      #expect(gateway.shared.connectionGovernor.refusedDials["user_share"] == 106)
      #expect(simulation.client(as: .token("bob")).get(wiki).status == 200)
    }
  }

  @Test func manyUsersRequestsToAHungServerLeaveRoomForOtherServers() throws {
    try simulate { simulation in
      simulation.descriptorLimit = 448
      let gateway = try simulation.startGateway(hosts, workers: 2)
      simulation.server(.http1)
      simulation.server(.http1, at: "10.1.0.2").answerEveryRequest()
      let clients = [simulation.client(), simulation.client(as: .token("bob")), simulation.client(as: .token("carol"))]

      let requests = simulation.act { (0..<400).map { clients[$0 % 3].get() } }
      #expect(Set(requests.compactMap(\.refusal)) == ["connection_limit_reached"])
      #expect(gateway.shared.connectionGovernor.refusedDials["server_share"] == requests.count { $0.status == 503 })
      #expect(clients.map { $0.get(wiki).status } == [200, 200, 200])
    }
  }

  @Test func oneUsersConnectionsLeaveRoomForAnothers() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("limits: {connections: 100}", workers: 2)

      let clients = (0..<80).map { _ in simulation.client() }
      #expect(clients.count(where: \.isOpen) == 75)
      #expect(gateway.counters.cutConnections == ["user_share": 5])
      #expect(simulation.client(as: .certificate("laptop")).isOpen)
    }
  }

  @Test func theIdleConnectionsOfAnotherWorkerGiveWay() throws {
    try simulate { simulation in
      simulation.descriptorLimit = 448
      let gateway = try simulation.startGateway(hosts, workers: 2)
      simulation.server(.http1).answerEveryRequest(after: .seconds(1))
      simulation.server(.tcp, at: "10.1.0.2", port: 22)
      let first = simulation.client()
      let second = simulation.client(as: .token("bob"))
      simulation.act { for _ in 0..<280 { first.get() } }
      simulation.advance(.seconds(2))
      #expect(gateway.idleServerConnections == 280)

      let tunnels = simulation.act { (0..<250).map { _ in second.tunnel(to: "wiki.corp.test:22") } }
      #expect(tunnels.allSatisfy { $0.status == 200 })
      #expect(gateway.idleServerConnections == 0)
    }
  }

  @Test func oneUsersLookupsLeaveRoomForAnothers() throws {
    try simulate { simulation in
      _ = try simulation.startGateway("limits: {recent_transactions: 5000}")
      simulation.server(.http1, at: "10.1.0.2").answerEveryRequest()
      simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.2")]
      simulation.dns.delay = .milliseconds(500)
      let clients = (0..<5).map { _ in simulation.client() }

      simulation.act { for number in 0..<4100 { clients[number % 5].get("http://n\(number).corp.test/") } }
      #expect(simulation.dns.lookups.count == 3072)
      let request = simulation.client(as: .token("bob")).get(wiki)
      simulation.advance(.seconds(1))
      #expect(request.status == 200)
    }
  }
}
