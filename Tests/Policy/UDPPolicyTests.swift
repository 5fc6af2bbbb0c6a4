import SallyportPolicy
import SallyportWire
import Testing

@Suite struct UDPPolicyTests {
  private func entry(
    _ host: String, tcp: [ClosedRange<UInt16>] = [], udp: [ClosedRange<UInt16>] = [], terminate: Bool = false,
    tls: Rule.TLSMode = .optional, memberPort: UInt16? = nil, allow: Audience = Audience(groups: ["staff"])
  ) throws -> Rule {
    let member = Cluster.Member(host: try #require(Host("10.0.0.9")), port: memberPort)
    return try Rule(
      host: #require(HostPattern(host)), ports: tcp, udpPorts: udp, audience: allow, tlsMode: tls,
      cluster: memberPort == nil ? nil : Cluster([member]), isTerminated: terminate)
  }

  private func denials(_ targets: String..., for identity: Identity = alice, under policy: AccessPolicy) throws
    -> [Denial?]
  {
    try targets.map { DryRun(of: try #require(RequestTarget($0)), for: identity, under: policy).decision.denial }
  }

  private func problems(_ rules: Rule...) throws -> [String] {
    let address = try #require(IPAddress("10.0.0.1"))
    return RuleRisks(accessList: AccessList(rules: rules), hosts: ["a.test": [address], "b.test": [address]])
      .first(10).map(\.problem)
  }

  @Test func aPortIsOpenOnlyForTheProtocolThatListsIt() throws {
    let policy = try policy(entry("*.test", tcp: [53...53], udp: [123...123]), entry("a.test", udp: [53...53]))

    #expect(try denials("udp://b.test:123", "b.test:53", "udp://a.test:53", under: policy) == [nil, nil, nil])
    #expect(
      try denials("udp://b.test:53", "b.test:123", "a.test:53", "udp://a.test:123", under: policy)
        == Array(repeating: .portClosed, count: 4))
    #expect(try denials("udp://a.test:53", for: bob, under: policy) == [.notInAudience])
  }

  @Test func addressesAreCheckedAsForTCP() throws {
    let policy = try policy(entry("0.0.0.0/0", udp: [53...53]), entry("*", udp: [53...53]), deny: ["10.0.0.7"])

    #expect(try denials("udp://10.0.0.6:53", "udp://10.0.0.7:53", under: policy) == [nil, .hostDenied])
    #expect(
      try denials(
        "udp://127.0.0.1:53", "udp://169.254.169.254:53", "udp://224.0.0.251:53", "udp://255.255.255.255:53",
        under: policy) == Array(repeating: .address(.special), count: 4))
    #expect(try denials("udp://[fd00::1]:53", under: policy) == [.address(.notPublic)])
  }

  @Test func aTerminatedServerTakesNoUDPOnItsTLSPorts() throws {
    let closed = Denial.udpAroundTermination
    let together = try policy(entry("a.test", tcp: [443...443], udp: [1...4000], terminate: true))
    #expect(try denials("udp://a.test:443", "udp://a.test:3478", under: together) == [closed, nil])

    let upgrading = try entry("a.test", tcp: [80...80], terminate: true, tls: .upgrade)
    #expect(try denials("udp://a.test:443", under: policy(upgrading, entry("a.test", udp: [443...443]))) == [closed])

    let clustered = try entry("a.test", tcp: [443...443], udp: [3478...3478], terminate: true, memberPort: 8443)
    #expect(try denials("udp://a.test:3478", under: policy(clustered)) == [closed])

    #expect(
      try denials("udp://a.test:443", under: policy(entry("a.test", tcp: [443...443], udp: [443...443]))) == [nil])
  }

  @Test func checkWarnsWhereUDPMeetsATerminatedPort() throws {
    let terminated = try entry("a.test", tcp: [443...443], terminate: true)

    #expect(
      try problems(terminated, entry("a.test", udp: [443...443]))
        == ["a.test is terminated on port 443, so it takes no UDP there"])
    for other in ["b.test", "10.0.0.0/24"] {
      let found = try problems(terminated, entry(other, udp: [443...443]))
      #expect(found.count == 1 && found[0].hasPrefix("\(other) opens UDP port 443 of 10.0.0.1, where QUIC"))
      #expect(try problems(terminated, entry(other, udp: [53...53])) == [])
    }
  }

  @Test func checkWarnsOfARangeThatOpensANamesUDPPortToOthers() throws {
    let named = try entry("a.test", udp: [53...53])
    let everyone = Audience(isEveryone: true)

    #expect(
      try problems(named, entry("10.0.0.0/24", udp: [53...53], allow: everyone)).first?
        .hasPrefix("10.0.0.0/24 opens UDP port 53 of a.test by its address") == true)
    #expect(try problems(named, entry("10.0.0.0/24", tcp: [53...53], allow: everyone)) == [])
  }
}
