import Glibc
import SallyportMetrics
import SallyportTransport
import SallyportWire
import Testing

/// A task goes from member to member of a cluster, and members that fail are set aside for a while.
@Suite struct FailoverTests {
  private let best = address("10.1.0.11")
  private let second = address("10.1.0.12")
  private let spare = address("10.1.0.13")
  private let cluster = """
    servers:
      - host: app.corp.test
        allow: everyone
        cluster: [10.1.0.11, {address: 10.1.0.12, priority: 2}, {address: 10.1.0.13, priority: 3}]
    """

  @Test func eachAttemptIsOnRecordAndFailedMembersAreSetAside() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(cluster + "\ntimeouts: {connect: 2s}")
      simulation.dropPackets(to: "10.1.0.12")
      simulation.server(.http1, at: "10.1.0.13").answerEveryRequest()
      let client = simulation.client()
      let request = client.request("POST", body: [1])

      simulation.advance(past: .seconds(2)) { #expect(request.status == nil) }
      #expect(request.status == 200)
      #expect(gateway.dials == [best, second, spare])
      #expect(gateway.attempts.map(\.status) == [nil, nil, 200])
      client.get()
      #expect(gateway.attempts.map(\.connection?.remote) == [spare])
    }
  }

  @Test func aMemberThatWasSetAsideIsTriedAgainAfterItsTime() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(cluster)
      simulation.server(.http1, at: "10.1.0.12").answerEveryRequest()
      let client = simulation.client()
      client.get()
      simulation.server(.http1, at: "10.1.0.11").answerEveryRequest()

      simulation.advance(past: .seconds(10)) { client.get() }
      client.get()
      #expect(gateway.records.map(\.transactionMetrics.last?.connection?.remote) == [second, second, best])
    }
  }

  @Test func aMemberThatHangsIsSetAsideButItsRequestIsNotRepeated() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(cluster)
      simulation.server(.http1, at: "10.1.0.11")
      let healthy = simulation.server(.http1, at: "10.1.0.12").answerEveryRequest()
      let client = simulation.client()
      let first = client.get()

      simulation.advance(.seconds(61))
      #expect(first.status == 504)
      #expect(healthy.requests.isEmpty)
      #expect(client.get().status == 200)
    }
  }

  @Test(arguments: [("GET", 200), ("POST", 502)])
  func onlyAnIdempotentRequestMovesOnFromAMemberThatTookIt(method: String, status: Int) throws {
    try simulate { simulation in
      _ = try simulation.startGateway(cluster)
      let failing = simulation.server(.http1, at: "10.1.0.11")
      simulation.server(.http1, at: "10.1.0.12").answerEveryRequest()
      let request = simulation.client().request(method)

      failing.connections[0].reset()
      #expect(request.status == status)
    }
  }

  @Test func aRequestThatKillsServersReachesAtMostThree() throws {
    try simulate { simulation in
      let hosts = (11...16).map { "10.1.0.\($0)" }
      let gateway = try simulation.startGateway(
        "servers: [{host: app.corp.test, allow: everyone, cluster: [\(hosts.joined(separator: ", "))]}]")
      for host in hosts {
        simulation.server(.http1, at: host).onRequest = { simulation.after(.seconds(0), $0.connection.reset) }
      }

      #expect(simulation.client().get().status == 502)
      #expect(gateway.dials.count == 3)
    }
  }

  @Test func aClusterThatWasWhollyDownServesAsSoonAsAMemberIsBack() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(cluster)
      let client = simulation.client()
      #expect(client.get().refusal == "connection_refused")
      #expect(gateway.attempts.count == 3)

      simulation.server(.http1, at: "10.1.0.13").answerEveryRequest()
      #expect(client.get().status == 200)
    }
  }

  @Test(arguments: clientProtocols)
  func aTunnelFailsOverToo(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      _ = try simulation.startGateway(cluster)
      let server = simulation.server(.tcp, at: "10.1.0.13")

      let tunnel = simulation.client(httpProtocol).tunnel(to: "app.corp.test:80")
      tunnel.send("hello")
      #expect(server.streams.map(\.text) == ["hello"])
    }
  }

  @Test func membersOfOnePriorityShareTheLoad() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(
        "servers: [{host: app.corp.test, allow: everyone, cluster: [10.1.0.11, 10.1.0.12]}]")
      let members = ["10.1.0.11", "10.1.0.12"].map { simulation.server(.http1, at: $0).answerEveryRequest() }
      let client = simulation.client()

      for _ in 0..<60 { client.get() }
      #expect(members.allSatisfy { $0.requests.count >= 15 })
    }
  }

  @Test func aMemberInDenyIsNeitherLookedUpNorDialled() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(
        """
        servers: [{host: app.corp.test, allow: everyone, cluster: [old.corp.test, {address: 10.1.0.12, priority: 2}]}]
        deny: [old.corp.test]
        """)
      simulation.server(.http1, at: "10.1.0.12").answerEveryRequest()

      #expect(simulation.client().get().status == 200)
      #expect(simulation.dns.lookups.isEmpty)
      #expect(gateway.dials == [second])
    }
  }

  @Test func runningOutOfDescriptorsBlamesNoMember() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(cluster)
      gateway.onDial = { _ throws(SystemError) in throw SystemError(EMFILE) }

      #expect(simulation.client().get().refusal == "connection_limit_reached")
      #expect(gateway.dials == [best])
      #expect(gateway.workers[0].upstreams.memberHealth.membersSetAside.isEmpty)
    }
  }

  @Test func oldTLSVersionsGetASecondAttemptOnlyIfTheyAreUnblocked() throws {
    for (blocked, dialCount) in [("[SSLv3, TLSv1.0, TLSv1.1]", 1), ("[SSLv3]", 2)] {
      try simulate { simulation in
        let gateway = try simulation.startGateway("upstream: {ca: intranet-ca.pem, blocked_protocols: \(blocked)}")
        let protocolVersionAlert: [UInt8] = [21, 3, 1, 0, 2, 2, 70]
        simulation.server(.tcp, port: 443).onStream = { $0.send(protocolVersionAlert) }

        #expect(simulation.client().get("https://app.corp.test/").refusal == "tls_protocol_blocked")
        #expect(gateway.dials.count == dialCount)
      }
    }
  }
}
