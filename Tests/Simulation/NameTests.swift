import SallyportMetrics
import SallyportWire
import Testing

/// Names are looked up only for permitted tasks, kept for their TTL, and their addresses checked before each use.
@Suite struct NameTests {
  private let url = "http://wiki.corp.test/"

  @Test func aNewAddressIsUsedOnceTheTTLHasRunOut() throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      let old = simulation.server(.http1, at: "10.1.0.2").answerEveryRequest()
      let new = simulation.server(.http1, at: "10.1.0.3").answerEveryRequest()
      simulation.dns.timeToLive = .seconds(30)
      simulation.dns.records["wiki.corp.test"] = [old.address.address]
      let client = simulation.client()
      client.get(url)
      client.get(url)
      simulation.dns.records["wiki.corp.test"] = [new.address.address]

      simulation.advance(past: .seconds(30)) { client.get(url) }
      client.get(url)
      #expect(old.requests.count == 3)
      #expect(new.requests.count == 1)
      #expect(simulation.dns.lookups.count == 2)
    }
  }

  @Test(arguments: ["127.0.0.1", "169.254.0.9", "10.6.6.6"])
  func aNameThatMovesToAProhibitedAddressIsNotDialled(target: String) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("deny: [10.6.0.0/16]")
      simulation.server(.http1, at: "10.1.0.2").answerEveryRequest()
      simulation.dns.timeToLive = .seconds(1)
      simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.2")]
      let client = simulation.client()
      client.get(url)

      simulation.dns.records["wiki.corp.test"] = [ip(target)]
      simulation.advance(.seconds(2))
      #expect(client.get(url).refusal == "address_prohibited")
      #expect(gateway.dials == [address("10.1.0.2")])
    }
  }

  @Test func onlyThePermittedAddressesOfAnAnswerAreDialled() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.dns.records["wiki.corp.test"] = [ip("127.0.0.1"), ip("10.1.0.2"), ip("::1")]

      #expect(simulation.client().get(url).refusal == "connection_refused")
      #expect(gateway.dials == [address("10.1.0.2")])
    }
  }

  @Test func aRefusedRequestCausesNoLookup() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.client(as: .none).get(url)
      simulation.client().get("http://unlisted.test/")
      simulation.client().tunnel(to: "wiki.corp.test:25")

      #expect(gateway.outcomes == [.unauthenticated, .notAllowed, .notAllowed])
      #expect(simulation.dns.lookups.isEmpty)
    }
  }

  @Test func requestsThatComeDuringALookupShareIt() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1, at: "10.1.0.2").answerEveryRequest()
      simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.2")]
      simulation.dns.delay = .milliseconds(100)
      let client = simulation.client()
      let first = client.get(url)
      client.get(url)
      client.get(url)

      first.close()
      simulation.advance(.seconds(1))
      #expect(gateway.outcomes == [.clientClosed, .ok, .ok])
      #expect(simulation.dns.lookups.count == 1)
    }
  }

  @Test func anAnswerForAClientThatHasLeftDialsNothing() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.2")]
      simulation.dns.delay = .milliseconds(100)

      simulation.client().get(url).close()
      simulation.advance(.seconds(1))
      #expect(gateway.dials.isEmpty)
    }
  }

  @Test func aMissingNameIsRememberedForTwoSeconds() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1, at: "10.1.0.2").answerEveryRequest()
      let client = simulation.client()
      client.get(url)
      simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.2")]

      simulation.advance(past: .seconds(2)) { client.get(url) }
      client.get(url)
      #expect(gateway.outcomes == [.dnsError, .dnsError, .ok])
    }
  }

  @Test func theNextAddressIsDialledAfterAHeadStartForTheFirst() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.dropPackets(to: "fd00::2")
      simulation.server(.http1, at: "10.1.0.2").answerEveryRequest()
      simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.2"), ip("fd00::2")]
      let request = simulation.client().get(url)

      simulation.advance(past: .milliseconds(250)) { #expect(gateway.dials == [address("fd00::2")]) }
      #expect(request.status == 200)
      #expect(gateway.attempts.map(\.connection?.remote) == [address("10.1.0.2")])
    }
  }

  @Test func anAddressThatRefusesCostsNoHeadStart() throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      simulation.server(.http1, at: "10.1.0.3").answerEveryRequest()
      simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.2"), ip("10.1.0.3")]

      #expect(simulation.client().get(url).status == 200)
    }
  }

  @Test func aSilentNameServerIsPassedOverAndThenSetAside() throws {
    try simulate { simulation in
      _ = try simulation.startGateway("dns: {servers: [10.0.0.53, 10.0.0.54]}")
      simulation.server(.http1, at: "10.1.0.2").answerEveryRequest()
      simulation.dns.records = ["wiki.corp.test": [ip("10.1.0.2")], "git.corp.test": [ip("10.1.0.2")]]
      simulation.dns.silentServers = [ip("10.0.0.53")]
      let client = simulation.client()
      let first = client.get(url)

      simulation.advance(past: .seconds(1)) { #expect(first.status == nil) }
      #expect(first.status == 200)
      #expect(client.get("http://git.corp.test/").status == 200)
    }
  }
}
