import SallyportPolicy
import SallyportWire
import Testing

struct ShortNameTests {
  private func list(_ hosts: String..., deny: [String] = [], known: [String] = []) throws -> AccessList {
    try AccessList(
      rules: hosts.map { try rule($0) }, deny: deny.map { try #require(HostPattern($0)) },
      search: SearchDomains(["a.test", "b.test"], hosts: Dictionary(uniqueKeysWithValues: known.map { ($0, []) })))
  }

  private func fullName(of host: String, in list: AccessList) throws -> String {
    list.match(try #require(RequestTarget(host))).server.host.description
  }

  @Test func theConfigurationChoosesTheDomain() throws {
    #expect(try fullName(of: "wiki", in: list()) == "wiki.a.test")
    #expect(try fullName(of: "wiki", in: list("*")) == "wiki.a.test")
    #expect(try fullName(of: "wiki", in: list("*", "*.b.test")) == "wiki.b.test")
    #expect(try fullName(of: "wiki", in: list("*.a.test", "*.b.test")) == "wiki.a.test")
    #expect(try fullName(of: "wiki", in: list("*.a.test", "wiki.b.test")) == "wiki.b.test")
    #expect(try fullName(of: "wiki", in: list("*.test", known: ["wiki.b.test"])) == "wiki.b.test")
  }

  @Test func aDenialEndsTheSearch() throws {
    #expect(try fullName(of: "wiki", in: list("wiki.b.test", deny: ["*.a.test"])) == "wiki.a.test")
    #expect(try fullName(of: "wiki", in: list("*", deny: ["wiki.b.test"])) == "wiki.b.test")
  }

  @Test func aShortNameThatIsWrittenOutStaysAsItIs() throws {
    #expect(try fullName(of: "wiki", in: list("wiki", "wiki.a.test")) == "wiki")
    #expect(try fullName(of: "wiki", in: list("wiki.a.test", deny: ["wiki"])) == "wiki")
  }

  @Test(arguments: ["wiki.test", "10.0.0.1", "[::1]"])
  func otherHostsStayAsTheyAre(host: String) throws {
    #expect(try fullName(of: host, in: list("*")) == host)
  }

  @Test func aShortNameIsNoExceptionToDirectUnlessItsServerIsListed() throws {
    let plan = try ClientRoutePlan(accessList: list("wiki.a.test"), direct: [.any])
    let routes = ClientRoutes(plan.entries(for: alice))

    #expect(routes.mode(for: Endpoint(.name("wiki"), port: 443)) == .tunnel)
    #expect(routes.mode(for: Endpoint(.name("other"), port: 443)) == .direct)
  }
}
