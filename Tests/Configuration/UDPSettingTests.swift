import SallyportPolicy
import Testing

@testable import SallyportConfiguration

struct UDPSettingTests {
  private let fixture: ConfigurationFixture

  init() throws {
    fixture = try ConfigurationFixture()
  }

  @Test func eachKeyOpensOnlyItsOwnProtocol() throws {
    let rules = try ["push: true", "udp_ports: 53", "ports: 22\nudp_ports: [53, 5000-5010]"].map(fixture.rule(with:))

    #expect(rules.map(\.ports) == [[80...80, 443...443], [], [22...22]])
    #expect(rules.map(\.udpPorts) == [[], [53...53], [53...53, 5000...5010]])
  }

  @Test(arguments: [
    ("udp_ports: []", "empty"), ("udp_ports: 0", "port"),
    ("via: http://parent.test:3128\nudp_ports: 53", "a parent proxy carries no UDP"),
    ("tls: required\nudp_ports: 443", "add `ports: [80, 443]`"),
    ("terminate: true\nudp_ports: 53", "only `udp_ports` opens none"),
  ])
  func anEntryThatCannotWorkIsRefused(keys: String, phrase: String) throws {
    try fixture.expectRefusal(ofServerWith: keys, saying: phrase)
  }

  @Test func twoEntriesMayShareANumberButNotAUDPPort() throws {
    let first = "servers:\n  - {host: a.test, udp_ports: 50-60, allow: everyone}\n"

    #expect(try fixture.warnings(of: first + "  - {host: a.test, ports: 53, allow: []}") == [])
    #expect(
      try fixture.refusal(of: first + "  - {host: a.test, udp_ports: 53, allow: []}")
        .contains("UDP port 53 of a.test is already listed"))
  }
}
