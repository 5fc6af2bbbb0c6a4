import SallyportPolicy
import SallyportWire
import Testing

@Suite struct TerminationPolicyTests {
  private let staff = Audience(groups: ["staff"])
  private let visitor = Identity(user: "vera", groups: ["staff"], isVisitor: true)

  private func terminated(
    _ host: String, ports: [ClosedRange<UInt16>] = Rule.defaultPorts, tls: Rule.TLSMode = .optional,
    enforce: Bool = true, cluster: String? = nil, networks: [String] = [], closing prefix: String? = nil,
    publishing port: UInt16? = nil
  ) throws -> Rule {
    let paths = try prefix.map { PathRules([try #require(PathRule(prefix: $0, audience: Audience()))]) }
    return try Rule(
      host: #require(HostPattern(host)), ports: ports, audience: staff, isEnforced: enforce,
      networks: networks.map { try #require(IPRange($0)) }, tlsMode: tls,
      cluster: cluster.map { Cluster([Cluster.Member(host: try #require(Host($0)))]) }, isTerminated: true,
      paths: paths,
      publication: port.map { Publication(port: $0) })
  }

  private func run(_ url: String, for identity: Identity, under policy: AccessPolicy) throws -> DryRun {
    let resource = RequestedResource(method: "GET", url: url)
    return DryRun(of: try #require(RequestTarget(url)), askingFor: resource, for: identity, under: policy)
  }

  @Test func aVisitorReachesOnlyThePublishedPortOverTLSAndIsAlwaysHeldToTheRule() throws {
    let policy = try policy(
      terminated("*.a.test", enforce: false, publishing: 443), terminated("private.a.test"), deny: ["old.a.test"])
    let urls = ["https://b.a.test", "http://b.a.test", "https://b.a.test:80", "https://private.a.test"]
    let denials = try urls.map { try run($0, for: visitor, under: policy).decision.denial }
    #expect(denials == [nil, .notPublished, .notPublished, .notPublished])
    let stranger = Identity(user: "sam", isVisitor: true)
    #expect(try run("https://b.a.test", for: stranger, under: policy).decision.denial == .notInAudience)
    #expect(try run("https://b.a.test", for: bob, under: policy).decision.wouldDeny)
    #expect(policy.accessList.publication(of: .name("old.a.test")) == nil)
  }

  @Test func anUpgradedRequestPassesThePathsOfPort443() throws {
    let policy = try policy(
      rule("a.test", ports: [80...80], tls: .upgrade), terminated("a.test", ports: [443...443], closing: "/admin"))
    #expect(try run("http://a.test/admin", for: alice, under: policy).decision.denial == .pathClosed)
    #expect(try run("http://a.test/wiki", for: alice, under: policy).decision.denial == nil)
  }

  @Test func offloadGoesToPort80UnlessThatPortsOwnRuleForbidsIt() throws {
    let offloading = try terminated("a.test", ports: [443...443], tls: .offload)
    #expect(
      try run("https://a.test", for: alice, under: policy(offloading)).target.origin.description == "http://a.test")
    let required = try policy(offloading, rule("a.test", ports: [80...80], tls: .required))
    #expect(try run("https://a.test", for: alice, under: required).decision.denial == .plaintext)
    let closed = try policy(offloading, rule("a.test", ports: [80...80], allow: Audience()))
    #expect(try run("https://a.test", for: alice, under: closed).decision.denial == .notInAudienceOfNewPort(port: 80))
  }

  @Test func ownClientsForwardToTerminatedServersButNotToSealedNames() throws {
    let accessList = AccessList(rules: [try terminated("*.a.test")], sealedHosts: [.name("id.a.test")])
    let routes = ClientRoutes(ClientRoutePlan(accessList: accessList, direct: []).entries(for: alice))
    #expect(routes.mode(for: Endpoint(.name("wiki.a.test"), port: 443)) == .forward)
    #expect(routes.mode(for: Endpoint(.name("id.a.test"), port: 443)) == .tunnel)
  }

  @Test func eachWayAroundPathsIsARisk() throws {
    func risks(_ rules: Rule...) throws -> [String] {
      let address = try #require(IPAddress("10.0.0.5"))
      let hosts = ["a.test": [address], "b.test": [address], "c.d.test": [address]]
      return RuleRisks(accessList: AccessList(rules: rules), hosts: hosts).first(10).map(\.problem)
        .filter { $0.contains("`paths`") }.map { String($0.prefix { $0 != "," }) }
    }
    let guarded = try terminated("a.test", ports: [443...443], closing: "/admin")
    for other in ["b.test", "*.d.test", "10.0.0.5", "10.0.0.0/24"] {
      #expect(try risks(guarded, rule(other)) == ["\(other) also reaches 10.0.0.5"])
    }
    #expect(try risks(guarded, rule("e.test", cluster: ["a.test"])) == ["e.test also reaches 10.0.0.5"])
    #expect(try risks(guarded, rule("a.test", ports: [80...80])) == ["a.test also reaches 10.0.0.5"])
    let unresolved = try terminated("f.test", networks: ["10.1.0.0/16"], closing: "/admin")
    #expect(try risks(unresolved, rule("10.0.0.0/8")) == ["10.0.0.0/8 also reaches 10.1.0.0"])
    let inDNS = try terminated("f.test", closing: "/admin")
    #expect(try risks(inDNS, rule("10.0.0.0/8")) == ["10.0.0.0/8 may also reach f.test"])
    #expect(try risks(inDNS, rule("*")) == [])

    #expect(try risks(guarded, rule("b.test", ports: [22...22]), rule("10.0.0.5", allow: Audience())) == [])
    #expect(try risks(guarded, rule("a.test", ports: [80...80], tls: .upgrade)) == [])
    #expect(try risks(guarded, terminated("b.test", closing: "/admin")) == [])
  }
}
