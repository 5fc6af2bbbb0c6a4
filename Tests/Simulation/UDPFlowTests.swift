import Glibc
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire
import TestSupport
import Testing

@testable import SallyportProxy

/// A UDP flow is decided, limited, revoked and recorded as a tunnel is, and drops what it can't pass on.
@Suite struct UDPFlowTests {
  private func servers(_ keys: String = "allow: 'group:staff'") -> String {
    "servers: [{host: '*.corp.test', ports: 22, udp_ports: 53, \(keys)}]"
  }

  private func payloads(of flow: ClientExchange) -> [[UInt8]] {
    CapsuleReading(of: flow.received).payloads
  }

  @Test(arguments: clientProtocols) func datagramsKeepTheirBoundariesBothWays(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers())
      let flow = simulation.client(httpProtocol).flow()
      let server = try #require(gateway.datagramSockets.first)
      let datagrams = [0, 1, 40000, 0, 1200].map { Payload.bytes($0, key: $0) }

      flow.sendInPieces(datagrams.flatMap { datagramCapsule($0) })
      simulation.act { datagrams.forEach(server.arrive) }
      flow.finish()

      #expect(server.remote == address("10.1.0.1", 53))
      #expect(server.sent == datagrams)
      #expect(payloads(of: flow) == datagrams)
      #expect(flow.hasEnded && server.isClosed)
      #expect(gateway.records.map(\.kind) == [.udp] && gateway.outcomes == [.ok])
      #expect(gateway.attempts.last?.counts.responseBodyBytesReceived == 41201)
    }
  }

  @Test(arguments: clientProtocols) func aSlowDeviceLosesDatagramsAndEachIsCounted(over httpProtocol: HTTPProtocol)
    throws
  {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers())
      let flow = simulation.client(httpProtocol).flow()
      let server = try #require(gateway.datagramSockets.first)
      flow.pauseReading()

      for _ in 0..<20 {
        simulation.act { for _ in 0..<300 { server.arrive(Payload.bytes(1000)) } }
        simulation.advance(.milliseconds(50))
      }
      #expect(gateway.workers[0].loop.blocks.inUseBytes < 1 << 20)
      flow.resumeReading()
      simulation.act { server.arrive([7]) }
      flow.finish()

      let counts = try #require(gateway.records.first).datagrams
      #expect(payloads(of: flow).last == [7] && payloads(of: flow).dropLast().allSatisfy { $0.count == 1000 })
      #expect(counts.received == payloads(of: flow).count && counts.received < 1000)
      #expect(counts.received + counts.droppedToDevice == 6001)
      #expect(gateway.workers[0].datagrams == counts)
    }
  }

  @Test func aBurstIsNotDroppedForADeviceThatKeepsUp() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers())
      let flow = simulation.client().flow()
      let server = try #require(gateway.datagramSockets.first)
      simulation.network.conditions.latency = 5...5

      simulation.act { for _ in 0..<SimulatedDatagramSocket.capacity { server.arrive(Payload.bytes(1400)) } }
      simulation.advance(.seconds(1))
      #expect(payloads(of: flow).count == SimulatedDatagramSocket.capacity)
    }
  }

  @Test func aDatagramThatIsTooLargeForThePathCostsOnlyItself() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers())
      let flow = simulation.client().flow()
      let server = try #require(gateway.datagramSockets.first)
      server.largestPayload = 1472

      flow.send(datagramCapsule(Payload.bytes(1473)) + datagramCapsule([1]))
      simulation.act { server.icmpError = SystemError(EMSGSIZE) }
      simulation.act { server.arrive([2]) }

      #expect(server.sent == [[1]] && payloads(of: flow) == [[2]])
      #expect(gateway.workers[0].datagrams.droppedToServer == 1)
    }
  }

  @Test func theFlowsOfAConnectionShareWhatItMaySendInOneTurn() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers())
      let client = simulation.client()
      let flows = [client.flow(), client.flow()]
      let burst = (0..<1000).flatMap { _ in datagramCapsule([]) }

      simulation.act { for flow in flows { flow.send(burst) } }
      #expect(gateway.workers[0].datagrams.sent == DatagramAllowance.perTurn)
      #expect(gateway.workers[0].datagrams.droppedToServer == 2000 - DatagramAllowance.perTurn)
      simulation.advance(.milliseconds(1))
      flows[1].send(datagramCapsule([1]))
      #expect(gateway.datagramSockets[1].sent.last == [1])
    }
  }

  @Test(arguments: [false, true]) func anUnreachablePortEndsTheFlowAndTheNextGoesToAnotherMember(isSending: Bool) throws
  {
    try simulate { simulation in
      let gateway = try simulation.startGateway(
        servers("allow: everyone, cluster: [10.1.0.11, {address: 10.1.0.12, priority: 2}]"))
      let client = simulation.client()
      let flow = client.flow()

      simulation.act {
        if isSending { flow.send(datagramCapsule([1])) }
        gateway.datagramSockets[0].icmpError = SystemError(ECONNREFUSED)
      }
      #expect(flow.hasEnded && gateway.outcomes == [.connectionRefused])
      client.flow()
      #expect(gateway.dials == [address("10.1.0.11", 53), address("10.1.0.12", 53)])
    }
  }

  @Test func anAddressWithoutARouteIsPassedOver() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers())
      simulation.dns.records["two.corp.test"] = [ip("fd00::1"), ip("10.1.0.2")]
      simulation.dns.records["one.corp.test"] = [ip("fd00::1")]
      gateway.onDial = { address throws(SystemError) in if !address.address.isV4 { throw SystemError(ENETUNREACH) } }
      let client = simulation.client()

      client.flow(to: "two.corp.test/53")
      #expect(gateway.datagramSockets.map(\.remote) == [address("10.1.0.2", 53)])
      #expect(client.flow(to: "one.corp.test/53").refusal == "destination_ip_unroutable")
    }
  }

  @Test(arguments: clientProtocols) func nothingIsLookedUpOrOpenedForARefusedFlow(over httpProtocol: HTTPProtocol)
    throws
  {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers("allow: 'user:alice'"))
      func refusal(of target: String, as login: ClientLogin = .certificate("alice")) -> String? {
        simulation.client(httpProtocol, as: login).flow(to: target).refusal
      }

      #expect(refusal(of: "wiki.corp.test/22") == "not_allowed")
      #expect(refusal(of: "other.test/53") == "not_allowed")
      #expect(refusal(of: "wiki.corp.test/53", as: .token("bob")) == "not_allowed")
      #expect(refusal(of: "wiki.corp.test/53", as: .none) == "unauthenticated")
      #expect(refusal(of: "wiki.corp.test/dns") == "bad_request")
      #expect(simulation.dns.lookups.isEmpty)
      simulation.dns.records["wiki.corp.test"] = [ip("127.0.0.1"), ip("169.254.169.254")]
      #expect(refusal(of: "wiki.corp.test/53") == "address_prohibited")
      #expect(gateway.dials.isEmpty && gateway.records.allSatisfy { $0.kind == .udp })
    }
  }

  @Test(arguments: [
    "servers: [{host: '*.corp.test', ports: 53, allow: everyone}]",
    "servers: [{host: '*.corp.test', udp_ports: 53, allow: 'user:bob'}]",
    "servers: [{host: '*.corp.test', udp_ports: 53, allow: everyone, networks: 10.2.0.0/16}]",
    "servers: [{host: '*.corp.test', ports: 53, udp_ports: 53, allow: everyone, "
      + "terminate: {certificate: gateway.pem, key: gateway.key}}]",
  ])
  func aReloadEndsAFlowThatItForbids(settings: String) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers())
      let flow = simulation.client().flow()

      try gateway.reload(servers("allow: everyone"))
      #expect(!flow.isOver && gateway.dials.count == 1)
      try gateway.reload(settings)
      #expect(flow.failure == .reset && gateway.datagramSockets.isEmpty && gateway.outcomes == [.revoked])
    }
  }

  @Test func aBlockedDeviceLosesItsFlowsAlsoDuringALookup() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers("allow: everyone"))
      simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.2")]
      simulation.dns.delay = .milliseconds(100)
      let client = simulation.client(as: .certificate("laptop"))
      let flows = [client.flow(), client.flow(to: "wiki.corp.test/53")]

      gateway.changeRegistry(concerning: "dave") { $0.laptop?.apply(.block) }
      simulation.advance(.seconds(1))
      #expect(flows.allSatisfy { $0.isOver } && gateway.outcomes == [.revoked, .revoked] && gateway.dials.count == 1)
    }
  }

  @Test func flowsAndTunnelsShareAUsersLimit() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers() + "\nlimits: {tunnels_per_identity: 2}")
      simulation.tunnelServer()
      let client = simulation.client()
      let flow = client.flow()
      client.tunnel()

      #expect([client.flow().refusal, client.tunnel().refusal] == ["rate_limited", "rate_limited"])
      flow.close()
      #expect(gateway.outcomes.last == .ok && client.flow().refusal == nil)
    }
  }

  @Test func aFlowWaitsForItsTurnAtAFullServer() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers("allow: everyone, max_connections: 1"))
      let client = simulation.client()
      let flows = [client.flow(), client.flow()]

      #expect(flows[1].status == nil)
      flows[0].close()
      #expect(flows[1].status != nil && gateway.datagramSockets.count == 1)
    }
  }

  @Test func aServerGetsNoMoreThroughThanTheUsersBandwidth() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers() + "\nlimits: {bandwidth_per_identity: 100KiB}")
      let flow = simulation.client().flow()

      for _ in 0..<400 {
        simulation.act { for _ in 0..<5 { gateway.datagramSockets[0].arrive(Payload.bytes(1024)) } }
        simulation.advance(.milliseconds(10))
      }
      // Four seconds at the rate, and the burst of one more.
      #expect((450...510).contains(payloads(of: flow).count))
      #expect(gateway.workers[0].datagrams.droppedToDevice > 1000)
    }
  }

  @Test(arguments: [datagramCapsule([]), capsule(type: 0x17, Payload.bytes(29))])
  func emptyDatagramsAndSkippedCapsulesCountAgainstTheBandwidth(capsule: [UInt8]) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers() + "\nlimits: {bandwidth_per_identity: 10KiB}")
      let flow = simulation.client().flow()

      // Each capsule costs 31 bytes, so these are three seconds' worth, of which the burst takes one.
      flow.send((0..<1000).flatMap { _ in capsule })
      simulation.advance(.milliseconds(1900))
      flow.send(datagramCapsule([1]))
      #expect(gateway.datagramSockets[0].sent.last != [1])
      simulation.advance(.milliseconds(200))
      #expect(gateway.datagramSockets[0].sent.last == [1])
    }
  }

  @Test func aFlowEndsWhenItHasBeenIdle() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers() + "\ntimeouts: {idle: 10s}")
      let flow = simulation.client().flow()
      simulation.advance(.seconds(8))
      simulation.act { gateway.datagramSockets[0].arrive([1]) }

      simulation.advance(past: .seconds(10)) { #expect(!flow.isOver) }
      #expect(flow.hasEnded && gateway.outcomes == [.idleTimeout])
    }
  }

  @Test(arguments: clientProtocols) func aMalformedCapsuleEndsOnlyItsFlow(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers())
      let flows = (0..<3).map { _ in simulation.client(httpProtocol).flow() }

      flows[0].send([0] + variableLengthInteger(1 << 40) + [0])
      flows[1].send([0, 5, 0])
      flows[1].finish()
      #expect(flows.map(\.isOver) == [true, true, false] && gateway.outcomes == [.badRequest, .badRequest])
      #expect(gateway.records.last?.cause == "the stream of capsules ends inside a capsule")
    }
  }
}
