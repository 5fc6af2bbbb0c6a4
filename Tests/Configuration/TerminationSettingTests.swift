import SallyportCrypto
import SallyportPolicy
import SallyportWire
import TestSupport
import Testing

@testable import SallyportConfiguration

struct TerminationSettingTests {
  private static let own = "terminate: {certificate: a.pem, key: a.key}"
  private static let signIn = """
    public_url: https://gateway.test
    registry: {database: a.db, ca: {certificate: devices.pem, key: devices.key}}
    directory: {oidc: {issuer: "https://id.test/realm", client_id: a, client_secret_file: oidc.secret}}
    """

  private let fixture: ConfigurationFixture

  init() throws {
    fixture = try ConfigurationFixture()
    try fixture.issue("devices", days: 90)
    try fixture.scratch.write("oidc.secret", "secret")
    let server = try CertificateTemplate(.server([.name("a.test")]), commonName: "a", days: 90).issue()
    try fixture.scratch.write("a.pem", server.leaf.pem())
    try fixture.scratch.write("a.key", server.key.pem())
  }

  @Test(arguments: [
    ("paths: [{prefix: /a, allow: []}]", "add `terminate: true`"),
    ("publish: true\nterminate: false", "add `terminate: true`"),
    ("tls: offload", "add `terminate: true`"),
    ("pins: sha256//\(String(repeating: "A", count: 43))=\ntls: offload\n\(own)", "makes no TLS connection"),
    ("paths: [{prefix: /a}]\n\(own)", #"the key "allow" is missing"#),
    ("paths: [{prefix: /a, allow: [], methods: GET POST}]\n\(own)", "is not a method"),
    ("paths: [{prefix: /a, allow: []}, {prefix: /A/, allow: everyone}]\n\(own)", "already listed on line 4"),
    ("paths: [{prefix: /a, allow: [], methods: get}, {prefix: /a, allow: [], methods: HEAD}]\n\(own)", "already"),
    ("publish: true\nports: [8443, 9443]\n\(own)", "443 is not among them"),
    ("publish: true\nports: 80\n\(own)", "tls: offload"),
    ("publish: {origins: [b.test]}\n\(own)", "is not an https:// address"),
  ])
  func anEntryThatCannotWorkIsRefused(keys: String, phrase: String) throws {
    try fixture.expectRefusal(ofServerWith: keys, saying: phrase)
  }

  @Test(arguments: ["admin", "/admin/*", "/a//b", "/a/../b", "/a/./b", "/a/%2e%2e", "/a?b", "/a;b", #"/a\b"#])
  func aPrefixMustBePlain(prefix: String) throws {
    try fixture.expectRefusal(
      ofServerWith: "paths: {prefix: '\(prefix)', allow: []}\n\(Self.own)", saying: "plain path")
  }

  @Test func terminateNeedsACAOrACertificateForItsHost() throws {
    let entry = ConfigurationFixture.server(with: "terminate: yes")
    #expect(try fixture.refusal(of: entry).contains("has no CA to sign for a.test"))
    #expect(
      try fixture.refusal(of: entry + "\ntermination: {ca: {certificate: a.pem, key: a.key}}").contains("not a CA's"))
    #expect(try fixture.warnings(of: ConfigurationFixture.server(with: Self.own)) == [])
    let misnamed = try fixture.warnings(of: "servers: {host: '*.a.test', allow: everyone, \(Self.own)}")
    #expect(misnamed.count == 1 && misnamed[0].contains("the certificate is not for *.a.test"))
  }

  @Test func publishNeedsAProviderAndANameAndTakesOnePortOfAHost() throws {
    func entry(_ host: String, _ ports: String) -> String {
      "{host: \(host), ports: \(ports), allow: everyone, publish: true, \(Self.own)}"
    }
    #expect(try fixture.refusal(of: "servers: \(entry("a.test", "443"))").contains("add `directory.oidc`"))
    #expect(try fixture.refusal(of: "servers: \(entry("10.0.0.1", "443"))\n\(Self.signIn)").contains("only the name"))
    let twice = "servers: [\(entry("a.test", "443")), \(entry("a.test", "8443"))]\n\(Self.signIn)"
    #expect(try fixture.refusal(of: twice).contains("already published"))
    for (ports, published) in [("[80, 400-500]", 443), ("8443", 8443)] {
      let configuration = try fixture.load("servers: \(entry("a.test", ports))\n\(Self.signIn)")
      #expect(configuration.accessList.rules[0].publication?.port == UInt16(published))
    }
  }

  @Test func theGatewaysAndTheProvidersNamesAreSealed() throws {
    func text(_ host: String, beside rest: String) -> String {
      "tls: {certificate: a.pem, key: a.key}\nservers: {host: '\(host)', allow: everyone, \(Self.own)}\n\(rest)"
    }
    func sealed(_ host: String) throws -> [String] {
      try fixture.load(text(host, beside: Self.signIn)).accessList.sealedHosts.map(\.description).sorted()
    }
    #expect(try sealed("*.test") == ["a.test", "gateway.test", "id.test"])
    // One certificate may serve the gateway and a server, if `public_url` tells which name is the gateway's.
    #expect(try sealed("a.test") == ["gateway.test", "id.test"])
    for refused in [text("a.test", beside: ""), text("id.test", beside: Self.signIn)] {
      #expect(try fixture.refusal(of: refused).contains("never terminated"))
    }
  }
}
