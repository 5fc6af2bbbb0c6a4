import SallyportPolicy
import SallyportWire
import Testing

struct OnlyKindTests {
  private func denials(under rules: Rule...) throws -> [Denial?] {
    let policy = AccessPolicy(accessList: AccessList(rules: rules))
    return try ["a.test:80", "http://a.test/", "udp://a.test:80"].map {
      DryRun(of: try #require(RequestTarget($0)), for: alice, under: policy).decision.denial
    }
  }

  private func rule(port: UInt16 = 80, only kind: Rule.Kind?, tls: Rule.TLSMode = .optional) -> Rule {
    Rule(
      host: .exact(.name("a.test")), ports: [port...port], udpPorts: [port...port], onlyKind: kind,
      audience: Audience(isEveryone: true), isEnforced: false, tlsMode: tls)
  }

  @Test func onlyClosesTheOtherKindOfTCP() throws {
    #expect(try denials(under: rule(only: nil)) == [nil, nil, nil])
    #expect(try denials(under: rule(only: .requests)) == [.kindClosed, nil, nil])
    #expect(try denials(under: rule(only: .tunnels)) == [nil, .kindClosed, nil])
  }

  @Test func anUpgradedRequestMustPassItAtTheNewPortToo() throws {
    #expect(try denials(under: rule(only: nil, tls: .upgrade), rule(port: 443, only: .tunnels))[1] == .kindClosed)
  }
}
