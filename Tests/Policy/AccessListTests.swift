import SallyportPolicy
import SallyportWire
import Testing

extension AccessList {
  fileprivate func describeDecision(_ target: String, for identity: Identity = alice) throws -> String {
    let matched = try match(RequestTarget(#require(Endpoint(target, defaultPort: 443))))
    let decision = AccessPolicy(accessList: self).decide(matched, for: identity)
    let label = decision.rule?.label ?? ""
    return switch decision.denial {
    case nil: decision.wouldDeny ? "tolerated by \(label)" : "allowed by \(label)"
    case .hostDenied: "denied"
    case .unlisted: "unlisted"
    case .portClosed: "port closed by \(label)"
    case .notInAudience: "kept out by \(label)"
    case let other?: other.cause
    }
  }

  fileprivate func permits(_ serverName: String, inTunnelTo target: String) throws -> Bool {
    try AccessPolicy(accessList: self).permits(
      serverName: #require(Host(serverName)), inTunnelTo: #require(Endpoint(target)), for: alice)
  }
}

struct AccessListTests {
  @Test(arguments: [
    ("wiki.dev.corp.test", "wiki.dev.corp.test"), ("WIKI.dev.corp.test.", "wiki.dev.corp.test"),
    ("a.wiki.dev.corp.test", "*.dev.corp.test"), ("dev.corp.test", "*.corp.test"), ("corp.test", "*"),
    ("notcorp.test", "*"), ("10.1.2.3", "10.1.2.3"), ("[::ffff:10.1.2.3]", "10.1.2.3"), ("10.1.2.4", "10.1.0.0/16"),
    ("10.2.0.1", "10.0.0.0/8"), ("11.0.0.1", "*"), ("[fd00::1]", "fd00::/8"), ("[fc00::1]", "::/0"),
  ])
  func theMostSpecificHostDecides(target: String, label: String) throws {
    let rules = try [
      "*", "*.corp.test", "*.dev.corp.test", "wiki.dev.corp.test", "10.0.0.0/8", "10.1.0.0/16", "10.1.2.3", "fd00::/8",
      "::/0",
    ].map { try rule($0) }
    #expect(try AccessList(rules: rules).describeDecision(target) == "allowed by \(label)")
    #expect(try AccessList(rules: rules.reversed()).describeDecision(target) == "allowed by \(label)")
  }

  @Test func aWildcardOpensNothingThatAnExactEntryCloses() throws {
    let list = try accessList(
      rule("*.corp.test", ports: [1...65535], allow: .init(isEveryone: true)), rule("hr.corp.test"))
    #expect(try list.describeDecision("hr.corp.test:22") == "port closed by hr.corp.test")
    #expect(try list.describeDecision("hr.corp.test", for: bob) == "kept out by hr.corp.test")
    #expect(try list.describeDecision("it.corp.test:22", for: bob) == "allowed by *.corp.test")
  }

  @Test func eachPortOfAHostHasItsOwnAudience() throws {
    let list = try accessList(rule("a.test"), rule("a.test", ports: [8000...8099], allow: .init(users: ["bob"])))
    #expect(try list.describeDecision("a.test:80") == "allowed by a.test")
    #expect(try list.describeDecision("a.test:8000") == "kept out by a.test")
    #expect(try list.describeDecision("a.test:8099", for: bob) == "allowed by a.test")
    #expect(try list.describeDecision("a.test:8100", for: bob) == "port closed by a.test")
  }

  @Test func aRangeMatchesNoName() throws {
    #expect(try accessList(rule("0.0.0.0/0"), rule("::/0")).describeDecision("a.test") == "unlisted")
  }

  @Test(arguments: ["vault.test", "VAULT.test.", "a.secret.test", "10.9.0.1", "[::ffff:10.9.0.1]"])
  func denyBeatsAnExactEntry(target: String) throws {
    let list = try accessList(rule(target, enforce: false), deny: ["vault.test", "*.secret.test", "10.9.0.0/16"])
    #expect(try list.describeDecision(target) == "denied")
  }

  @Test func anUnenforcedRuleToleratesIdentitiesButNotPorts() throws {
    let list = try accessList(rule("a.test", enforce: false))
    #expect(try list.describeDecision("a.test") == "allowed by a.test")
    #expect(try list.describeDecision("a.test", for: bob) == "tolerated by a.test")
    #expect(try list.describeDecision("a.test:22", for: bob) == "port closed by a.test")
  }

  @Test(arguments: [
    ("a.test", true, true), ("b.test", true, true), ("unlisted.test", false, true), ("hr.test", false, false),
    ("ssh.test", false, false), ("vault.test", false, false),
  ])
  func checksTheNameInAClientHello(serverName: String, inTunnelToName: Bool, inTunnelToAddress: Bool) throws {
    let list = try accessList(
      rule("a.test"), rule("b.test"), rule("10.0.0.1"), rule("hr.test", allow: .init(groups: ["hr"])),
      rule("ssh.test", ports: [22...22]), deny: ["vault.test"])
    #expect(try list.permits(serverName, inTunnelTo: "a.test:443") == inTunnelToName)
    #expect(try list.permits(serverName, inTunnelTo: "10.0.0.1:443") == inTunnelToAddress)
  }
}

struct HostPatternTests {
  @Test(arguments: [
    ("*", "*"), ("*.Corp.Test.", "*.corp.test"), ("A.test", "a.test"), ("[::1]", "::1"), ("10.0.0.1/32", "10.0.0.1"),
    ("FD00::/8", "fd00::/8"),
  ])
  func hasOneSpelling(written: String, normal: String) throws {
    let pattern = try #require(HostPattern(written))
    #expect(pattern.description == normal)
    #expect(pattern == HostPattern(normal))
  }

  @Test(arguments: ["", "*.", "**", "*test", "a.*.test", "*.*.test", "*.10.0.0.1", "a.test:80", "10.0.0.1/8"])
  func refuses(text: String) {
    #expect(HostPattern(text) == nil)
  }
}
