import SallyportPolicy
import SallyportWire
import Testing

extension AccessPolicy {
  fileprivate func match(_ target: String) throws -> MatchedTarget {
    accessList.match(try #require(RequestTarget(target)))
  }

  fileprivate func denial(of target: String, for identity: Identity? = alice, via hop: Hop? = nil) throws -> Denial? {
    decide(try match(target), for: identity, via: hop).denial
  }
}

struct AccessPolicyTests {
  private let wiki = Host.name("wiki.test")

  @Test func requiredTLSRefusesOnlyPlaintextRequests() throws {
    let policy = try policy(rule("wiki.test", tls: .required))
    #expect(try policy.denial(of: "http://wiki.test") == .plaintext)
    #expect(try policy.denial(of: "https://wiki.test") == nil)
    #expect(try policy.denial(of: "wiki.test:80") == nil)
    #expect(try policy.denial(of: "http://wiki.test", for: bob) == .notInAudience)
  }

  @Test(arguments: [(80, 443), (8080, 8080)] as [(UInt16, UInt16)])
  func anUpgradeMovesOnlyTheDefaultPort(requested: UInt16, dialled: UInt16) throws {
    let policy = try policy(rule("wiki.test", ports: [80...80, 8080...8080], tls: .upgrade))
    let target = try policy.match("http://wiki.test:\(requested)")
    #expect(target.origin == Origin(scheme: .https, server: Endpoint(wiki, port: dialled)))
    #expect(policy.decide(target, for: alice).denial == nil)
  }

  @Test func anUpgradeNeedsTheRuleOfThePortThatItGoesTo() throws {
    let secure = try rule("wiki.test", ports: [443...443])
    let policy = try policy(
      rule("wiki.test", ports: [80...80], allow: Audience(isEveryone: true), tls: .upgrade), secure)
    #expect(try policy.decide(policy.match("http://wiki.test"), for: alice).rule === secure)
    #expect(try policy.denial(of: "http://wiki.test", for: bob) == .notInAudienceOfNewPort(port: 443))
    #expect(try policy.denial(of: "wiki.test:80", for: bob) == nil)
  }

  @Test func noIdentityPassesEveryAudienceButNoOtherCheck() throws {
    let policy = try policy(rule("wiki.test", allow: Audience(), tls: .required))
    #expect(try policy.denial(of: "wiki.test", for: nil) == nil)
    #expect(try policy.denial(of: "http://wiki.test", for: nil) == .plaintext)
  }

  @Test func aResolvedLoopbackAddressMustBeWrittenForTheName() throws {
    let policy = try policy(rule("wiki.test"), hosts: ["wiki.test": ["127.0.0.2"]])
    #expect(try policy.denial(of: "wiki.test", via: .resolved(wiki, address("127.0.0.2"))) == nil)
    #expect(try policy.denial(of: "wiki.test", via: .resolved(wiki, address("127.0.0.3"))) == .address(.special))
  }

  @Test func aDeniedClusterMemberIsRefusedAtEveryStage() throws {
    let policy = try policy(rule("wiki.test", cluster: ["a.test", "b.test"]), deny: ["b.test"])
    let remote = try address("10.0.0.1")
    func denials(of member: Host) throws -> [Denial?] {
      let hops: [Hop] = [.unresolved(member), .resolved(member, remote), .connected(member, remote)]
      return try hops.map { try policy.denial(of: "wiki.test", via: $0) }
    }
    #expect(try denials(of: .name("a.test")) == [nil, nil, nil])
    #expect(try denials(of: .name("b.test")) == Array(repeating: .address(.denied), count: 3))
  }

  @Test func anOpenConnectionStaysWhileAnyMemberNamesItsAddress() throws {
    let hop = Hop.connected(.name("old.test"), try address("127.0.0.2"))
    #expect(try policy(rule("wiki.test", cluster: ["127.0.0.2"])).denial(of: "wiki.test", via: hop) == nil)
    #expect(
      try policy(rule("wiki.test", cluster: ["127.0.0.3"])).denial(of: "wiki.test", via: hop) == .address(.special))
  }

  @Test func aParentMayBeAnywhereButAtTheGatewayItself() throws {
    let policy = try policy(rule("wiki.test", hasParent: true), deny: ["127.0.0.0/8"])
    #expect(try policy.denial(of: "wiki.test", via: .parent(address("127.0.0.1", port: 3128))) == nil)
    #expect(
      try policy.denial(of: "wiki.test", via: .parent(address("10.0.0.250", port: 8443))) == .address(.ownListener))
  }

  @Test func behindAParentOnlyAnAddressCanBeShownToLieInTheNetworks() throws {
    let policy = try policy(rule("*", networks: ["10.1.0.0/16"], hasParent: true))
    #expect(try policy.denial(of: "10.1.0.1", via: .parent(nil)) == nil)
    #expect(try policy.denial(of: "10.2.0.1", via: .parent(nil)) == .address(.outsideNetworks))
    #expect(try policy.denial(of: "wiki.test", via: .parent(nil)) == .address(.outsideNetworks))
  }
}
