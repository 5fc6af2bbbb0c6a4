import SallyportCrypto
import SallyportPolicy
import TestSupport
import Testing

@testable import SallyportConfiguration

struct SignInSettingTests {
  private let fixture: ConfigurationFixture

  init() throws {
    fixture = try ConfigurationFixture()
    try fixture.issue("devices", days: 90)
    try fixture.scratch.write("oidc.secret", "\u{FEFF}s3cret\r\n")
    try fixture.scratch.write("empty.secret", "\n")
  }

  /// Returns a configuration whose `directory.oidc` has these keys, in place of the usual ones of the same names.
  private func text(oidc changes: [String: String] = [:], console: String? = nil) -> String {
    let usual = ["issuer": "https://id.test/realm/", "client_id": "1234", "client_secret_file": "oidc.secret"]
    let keys = usual.merging(changes) { _, new in new }.map { "    \($0): \($1)\n" }.joined()
    return """
      public_url: https://gateway.test
      registry: {database: a.db, ca: {certificate: devices.pem, key: devices.key}}
      admin: {listen: '127.0.0.1:9090', sign_in: \(console ?? "~")}
      directory:
        oidc:
      \(keys)
      """
  }

  @Test func defaults() throws {
    let oidc = try #require(fixture.load(text()).directory?.oidc)
    #expect([oidc.issuer, oidc.clientID, oidc.clientSecret] == ["https://id.test/realm/", "1234", "s3cret"])
    #expect([oidc.userClaim, oidc.groupsClaim] == ["email", "groups"])
    #expect(oidc.trust.includesSystem && oidc.scopes == nil && oidc.allowedGroups.isEmpty)
    #expect(oidc.reauthenticate == 7 * 86400)
  }

  @Test func lists() throws {
    let changes = ["scopes": "[mail openid, roles]", "allow": "[Group:Staff, guests]", "ca": "ca.pem"]
    let oidc = try #require(fixture.load(text(oidc: changes)).directory?.oidc)
    #expect(oidc.scopes == ["openid", "mail", "roles"])
    #expect(oidc.allowedGroups == [CaselessName("staff"), CaselessName("guests")])
    #expect(!oidc.trust.includesSystem && oidc.trust.certificates.count == 1)
  }

  @Test(arguments: [
    ("issuer", "http://id.test", "https://"), ("issuer", "id.test", "https://"),
    ("issuer", "https://id.test/?a=b", "without a query"), ("issuer", "https://id.test/a b", "https://"),
    ("issuer", "https://id.test/.well-known/openid-configuration", "the discovery document"),
    ("client_id", "~", "is missing"), ("client_secret_file", "empty.secret", "is empty"),
    ("client_secret_file", "absent.secret", "cannot read"), ("allow", "everyone", "only a group"),
    ("allow", "[user:erin]", "only a group"), ("allow", "[group: staff]", "a space after its colon"),
  ])
  func mistakes(key: String, value: String, phrase: String) throws {
    let message = try fixture.refusal(of: text(oidc: [key: value]))
    #expect(message.contains("directory.oidc.\(key)") && message.contains(phrase), "\(message)")
  }

  @Test(arguments: ["https://console.test/admin", "http://localhost:9090", "http://[::1]:9090"])
  func consoleAddresses(url: String) throws {
    let signIn = try fixture.load(text(console: "{url: '\(url)', read_only: [group:helpdesk]}")).admin?.signIn
    #expect(signIn?.url == url + "/")
    #expect(signIn?.readOnly.groups == ["helpdesk"])
  }

  @Test(arguments: [
    ("{url: 'http://console.test', full: group:a}", "in plaintext"),
    ("{url: 'console.test:9090', full: group:a}", "the console's address"),
    ("{url: 'https://console.test/#devices', full: group:a}", "the console's address"),
    ("{url: 'https://console.test', full: everyone}", "only groups and users"),
    ("{url: 'https://console.test', read_only: app:mail}", "only groups and users"),
    ("{url: 'https://console.test', helpdesk: everyone}", "only groups and users"),
    ("{url: 'https://console.test'}", "gives nobody access"),
  ])
  func consoleMistakes(section: String, phrase: String) throws {
    let message = try fixture.refusal(of: text(console: section))
    #expect(message.contains(phrase), "\(message)")
  }

  @Test func theConsoleNeedsAProvider() throws {
    let admin = "admin: {listen: '127.0.0.1:9090', sign_in: {url: 'https://console.test', full: group:a}}"
    #expect(try fixture.refusal(of: admin).contains("add `directory.oidc`"))
  }
}
