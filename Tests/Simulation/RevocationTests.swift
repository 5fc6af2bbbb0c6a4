import SallyportMetrics
import SallyportPolicy
import SallyportWire
import Testing

/// A reload takes a right away at once, at whatever stage a task is, and leaves all other tasks alone.
@Suite struct RevocationTests {
  private let onlyAlice = "servers: [{host: '*.corp.test', ports: [22, 80, 443], allow: 'user:alice'}]"

  @Test(arguments: clientProtocols)
  func aTunnelEndsWithItsRuleAndOtherUsersTunnelsStay(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(workers: 2)
      let server = simulation.tunnelServer()
      let alices = simulation.client(httpProtocol).tunnel()
      let bobs = simulation.client(httpProtocol, as: .token("bob")).tunnel()

      try gateway.reload(onlyAlice)
      #expect(bobs.failure == .reset)
      #expect(server.streams.map(\.isOver) == [false, true])
      #expect(gateway.outcomes == [.revoked])
      server.streams[0].send("still here")
      #expect(alices.text == "still here")
    }
  }

  @Test func aRequestThatIsRevokedDuringItsLookupIsNeverDialled() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.2")]
      simulation.dns.delay = .milliseconds(100)
      let request = simulation.client(as: .token("bob")).get("http://wiki.corp.test/")

      try gateway.reload(onlyAlice)
      simulation.advance(.seconds(1))
      #expect(request.refusal == "revoked")
      #expect(gateway.dials.isEmpty)
    }
  }

  @Test func anAddressThatIsDeniedDuringItsLookupIsNeverDialled() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.2")]
      simulation.dns.delay = .milliseconds(100)
      let request = simulation.client().get("http://wiki.corp.test/")

      try gateway.reload("deny: [10.1.0.2]")
      simulation.advance(.seconds(1))
      #expect(request.refusal == "address_prohibited")
      #expect(gateway.dials.isEmpty)
    }
  }

  @Test func aRequestThatIsRevokedDuringItsDialIsNeverSent() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      let client = simulation.client(as: .token("bob"))
      simulation.network.conditions.latency = 50...50
      let request = client.get()
      simulation.advance(.milliseconds(75))

      try gateway.reload(onlyAlice)
      simulation.advance(.seconds(1))
      #expect(request.refusal == "revoked")
      #expect(server.connections.count == 1)
      #expect(server.requests.isEmpty)
    }
  }

  @Test func aBlockStartsNoDialForTheDevicesWaitingRequestsButOneForAnotherUsers() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(SimulatedServer.Kind.h2c.servers)
      let server = simulation.server(.h2c).answerEveryRequest()
      simulation.dropPackets()
      let laptop = simulation.client(as: .certificate("laptop"))
      let blocked = (0..<3).map { _ in laptop.get() }
      let other = simulation.client().get()
      #expect(gateway.dials.count == 1)

      server.start()
      gateway.changeRegistry(concerning: "dave") { $0.laptop?.isBlocked = true }
      #expect(blocked.map(\.refusal) == ["revoked", "revoked", "revoked"])
      #expect(other.status == 200)
      #expect(gateway.dials.count == 2)
    }
  }

  @Test(arguments: SimulatedServer.Kind.http)
  func postsThatWaitForAConnectionDuringAReloadAreSentOnce(to kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(kind.servers)
      let server = simulation.server(kind).answerEveryRequest()
      let client = simulation.client()
      simulation.network.conditions.latency = 50...50
      let requests = (0..<3).map { client.request("POST", kind.url, body: [UInt8($0)]) }

      try gateway.reload(kind.servers)
      simulation.advance(.seconds(1))
      #expect(requests.map(\.status) == [200, 200, 200])
      #expect(server.requests.flatMap(\.received).sorted() == [0, 1, 2])
    }
  }

  @Test func aResponseInTheSameTurnAsTheReloadDoesNotReachTheClient() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      let request = simulation.client(as: .token("bob")).get()

      try simulation.act {
        server.requests[0].respond(body: Array("secret".utf8))
        try gateway.reload(onlyAlice)
      }
      #expect(request.refusal == "revoked")
      #expect(!request.text.contains("secret"))
    }
  }

  @Test(arguments: clientProtocols)
  func aRevokedDownloadIsAbortedAndNotEnded(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1).onRequest = { $0.beginResponse() }
      let request = simulation.client(httpProtocol, as: .token("bob")).get()

      try gateway.reload(onlyAlice)
      #expect(request.failure != nil && !request.hasEnded)
      #expect(gateway.records.map(\.cause) == ["the rule does not allow the identity"])
    }
  }

  @Test func aRemovedTokenEndsItsTunnel() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.tunnelServer()
      let tunnels = ["bob", "carol"].map { simulation.client(as: .token($0)).tunnel() }

      try gateway.reload("clients: {ca: users-ca.pem, tokens: [\(SimulatedGateway.tokenEntry("carol"))]}")
      #expect(tunnels.map(\.isOver) == [true, false])
      #expect(gateway.records.map(\.cause) == ["the token of bob is no longer listed"])
    }
  }

  @Test func aRemovedClientAuthorityEndsItsTunnelsAndConnections() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.tunnelServer()
      let client = simulation.client()
      let tunnel = client.tunnel()

      try gateway.reload("clients: {ca: other-ca.pem}")
      simulation.advance(.seconds(1))
      #expect(tunnel.isOver)
      #expect(!client.isOpen)
    }
  }

  @Test func aHandshakeThatBeganBeforeAReloadIsJudgedByTheNewConfiguration() throws {
    try simulate { simulation in
      simulation.network.conditions.latency = 50...50
      let gateway = try simulation.startGateway()
      let client = simulation.rawClient(.http1)
      simulation.advance(.milliseconds(210))

      try gateway.reload("clients: {ca: other-ca.pem}")
      client.send("GET http://app.corp.test/ HTTP/1.1\r\nHost: app.corp.test\r\n\r\n")
      simulation.advance(.seconds(1))
      #expect(gateway.counters.handshakes == ["new": 1])
      #expect(client.text.hasPrefix("HTTP/1.1 407 "))
    }
  }

  @Test func aDeniedAddressEndsItsTunnelsAndPooledConnections() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let web = simulation.server(.http1).answerEveryRequest()
      simulation.tunnelServer()
      let client = simulation.client()
      client.get()
      let tunnel = client.tunnel()

      try gateway.reload("deny: [10.1.0.0/24]")
      #expect(tunnel.isOver)
      #expect(gateway.records.last?.cause == "the server's address is no longer allowed")
      #expect(web.openConnections == 0)
    }
  }

  @Test(arguments: SimulatedServer.Kind.http)
  func aReloadThatChangesNothingKeepsThePoolAndWhatIsUnderWay(to kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(kind.servers)
      let server = simulation.server(kind)
      let client = simulation.client()
      let request = client.get(kind.url)

      try gateway.reload(kind.servers)
      server.requests[0].respond()
      client.get(kind.url)
      #expect(request.text == "ok")
      #expect(server.requests.count == 2)
      #expect(server.connections.count == 1)
    }
  }

  @Test func aRemovedServerAuthorityEndsItsRequestsAndTheirPushes() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.https)
      simulation.client().get("https://app.corp.test/")
      server.requests[0].push("https://app.corp.test/style.css")?.beginResponse()

      try gateway.reload("upstream: {ca: other-ca.pem}")
      #expect(gateway.records.map(\.kind) == [.request, .push])
      #expect(gateway.records.allSatisfy { $0.cause == "the server's authority is no longer trusted" })
    }
  }

  @Test func requiringTLSEndsAPlaintextTunnelButNotASilentOne() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.tunnelServer()
      let client = simulation.client()
      let plaintext = client.tunnel()
      let silent = client.tunnel()
      plaintext.send("SSH-2.0-test\r\n")

      try gateway.reload("servers: [{host: app.corp.test, ports: 22, allow: everyone, tls: required}]")
      #expect(plaintext.isOver)
      #expect(!silent.isOver)
      silent.send("SSH-2.0-test\r\n")
      #expect(gateway.outcomes == [.revoked, .plaintextRefused])
    }
  }

  @Test func aRequestThatWasWrittenForPlaintextIsNotSentAfterTheRuleUpgrades() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.dropPackets()
      let secure = simulation.server(.https).answerEveryRequest()
      let client = simulation.client()
      let request = client.get()

      try gateway.reload("servers: [{host: app.corp.test, allow: everyone, tls: upgrade}]")
      #expect(request.refusal == "revoked")
      #expect(client.get().status == 200)
      #expect(secure.requests.map(\.head.scheme) == [.https])
    }
  }

  @Test func anUnenforcedRuleMarksALiveTunnelAndLeavesItOpen() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.tunnelServer()
      let tunnel = simulation.client(as: .token("bob")).tunnel()

      try gateway.reload("servers: [{host: app.corp.test, ports: 22, allow: 'user:alice', enforce: false}]")
      #expect(!tunnel.isOver)
      tunnel.close()
      #expect(gateway.records.map(\.wouldDeny) == [true])
    }
  }

  @Test func anAdministratorClosesOneTunnel() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.tunnelServer()
      let client = simulation.client()
      let tunnels = [client.tunnel(), client.tunnel()]
      let id = try #require(tunnels[1].head?.fields.value("sallyport-id").flatMap { TaskID($0[...]) })

      gateway.onEachWorker { #expect($0.closeTunnel(id)?.identity.user == "alice") }
      #expect(tunnels.map(\.isOver) == [false, true])
      #expect(gateway.workers[0].openTunnelCount == 1)
    }
  }
}
