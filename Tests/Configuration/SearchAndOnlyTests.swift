import SallyportPolicy
import Testing

@testable import SallyportConfiguration

struct SearchAndOnlyTests {
  private let fixture: ConfigurationFixture

  init() throws {
    fixture = try ConfigurationFixture()
  }

  @Test func searchDomainsAreNormalised() throws {
    #expect(try fixture.load("dns: {search: [Corp.Test., b.test, corp.test]}").dns.search == ["corp.test", "b.test"])
  }

  @Test(arguments: [".corp.test", "\"*.corp.test\"", "10.0.0.1"])
  func whatIsNoDomainIsRefused(value: String) throws {
    #expect(try fixture.refusal(of: "dns: {search: \(value)}").contains("is not a domain"))
  }

  @Test func onlyNamesOneKind() throws {
    #expect(try fixture.rule(with: "only: requests").onlyKind == .requests)
    try fixture.expectRefusal(ofServerWith: "only: tunnel", saying: "did you mean \"tunnels\"")
    try fixture.expectRefusal(ofServerWith: "only: requests\nterminate: true", saying: "remove `only` or `terminate`")
  }
}
