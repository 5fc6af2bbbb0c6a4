import TestSupport
import Testing

@testable import SallyportConfiguration

struct RefusalTests {
  let fixture: ConfigurationFixture

  init() throws { fixture = try ConfigurationFixture() }

  private func expect(_ text: String, line: Int = 1, says phrase: String) throws {
    let message = try fixture.refusal(of: text)
    #expect(message.hasPrefix("test.yaml:\(line): "))
    #expect(message.contains(phrase))
  }

  @Test func aMessageGivesFileLineProblemAndFix() throws {
    #expect(
      try fixture.refusal(of: "servers:\n  - host: a.test\n    prots: 443")
        == #"test.yaml:3: unknown key "prots" in servers; did you mean "ports"?"#)
  }

  @Test(arguments: [
    ("workers\u{A0}: 1", #""workers\u00A0""#), ("Workers: 1", #"did you mean "workers""#),
    ("log: {colour: 1}", "use one of transactions, queries"),
    ("listen:", "listen: the value is missing"),
    ("listen: 8443", "127.0.0.1:8443"), ("listen: localhost:8443", "not an IP address"),
    ("workers: 0", "from 1 to 1024"), ("workers: 99999999999999999999", "from 1 to 1024"),
    ("workers: [1]", "a list is not a single value"), ("tls: gateway.pem", "not a set of keys"),
    ("tls: {certificate: gateway.pem}", #"the key "key" is missing"#),
    ("tls: {certificate: gateway.pem, key: ca.key}", "does not belong"),
    ("tls: {certificate: gateway.key, key: gateway.key}", "holds no certificate"),
    ("clients: {ca: absent.pem}", #""absent.pem": No such file"#), ("clients: {ca: .}", "Is a directory"),
    (#"clients: {ca: "ca.pem\0"}"#, "NUL"), ("clients: {ca: ca.pem, crl: ca.pem}", "holds no revocation list"),
    ("clients: {tokens: []}", "nobody could sign in"),
    ("clients: {tokens: {sha256: \(digestA)}}", #""user" is missing"#),
    ("upstream: {ca: []}", "the list is empty"), ("upstream: {blocked_protocols: TLS1.3}", "can't be blocked"),
    ("upstream: {blocked_protocols: TLSv1.4}", "TLSv1.2"), ("deny: [a.test, ~]", "a value is empty"),
    ("dns: {servers: ns.test}", "127.0.0.1:53"), ("dns: {hosts: {a.test: b.test}}", "not an IP address"),
    ("dns: {hosts: {'*.test': 10.0.0.1}}", "without a wildcard"),
    ("dns: {hosts: {a.test: 10.0.0.1, A.test.: 10.0.0.2}}", "listed twice"),
    ("admin: {listen: 0.0.0.0:8443}", "another port"), ("admin: {listen: 127.0.0.1:1, token_file: hosts}", "is empty"),
    ("admin: {listen: 127.0.0.1:1, token_file: ca.pem}", "more than one line"),
    ("log: {transactions: absent/a.log}", #""absent/" does not exist"#), ("log: {transactions: .}", "is a folder"),
    ("log: {transactions: off}", "write stdout, none"), ("log: {queries: maybe}", "true or false"),
    ("timeouts: {idle: 30}", "one of ms, s, m, h, d"), ("timeouts: {idle: 0s}", "from 1ms to 365d"),
    ("timeouts: {idle: -1s}", "not a duration"), ("timeouts: {idle: 1.5s}", "a whole number"),
    ("timeouts: {idle: 9223372036854775807d}", "not a duration"), ("limits: {head_size: 64KB}", "KiB, MiB"),
    ("limits: {head_size: 2MiB}", "from 1KiB to 1MiB"),
    ("timeouts: {push: 0s}", "from 1ms"), ("timeouts: {set_aside: 10}", "one of ms"),
    ("limits: {push_store: 65GiB}", "to 64GiB"), ("limits: {push_size: 0}", "from 1KiB to 1GiB"),
    ("limits: {tunnels_per_identity: 0}", "from 1 to"), ("limits: {request_rate_per_identity: 0}", "off for no limit"),
    ("limits: {request_rate_per_identity: 60/m}", "a second"),
    ("limits: {bandwidth_per_identity: 10Mbit/s}", "KiB, MiB"),
    ("limits: {memory: 2GB}", "KiB, MiB"), ("limits: {memory: 512}", "from 1MiB"), ("dns: {stale: 60}", "one of ms"),
    ("deny: [{file: absent.txt}]", #""absent.txt": No such file"#), ("deny: [{files: a}]", #"did you mean "file""#),
  ])
  func refusesABadSetting(text: String, phrase: String) throws {
    try expect(text, says: phrase)
  }

  @Test(arguments: [0, 15, 16, 39]) func keyRepeatedInLongMapping(index: Int) throws {
    let hosts = (Array(0..<40) + [index]).map { "h\($0).test: 10.0.0.1" }.joined(separator: ", ")
    try expect("dns: {hosts: {\(hosts)}}", says: "the key \"h\(index).test\" is repeated")
  }

  @Test(arguments: [
    ("tls: true", "use one of optional, required, upgrade"), ("push: maybe", "true or false"),
    ("identity: assertion", "add `tls: upgrade`"),
    ("identity: kerberos", "no `kerberos` section"), ("protocol: http1.1", #"did you mean "http/1.1""#),
    ("max_connections: 0", "from 1 to"), ("max_connection: 5", #"did you mean "max_connections""#),
    ("ports: 0", "from 1 to 65535"), ("ports: 65536", "from 1 to 65535"), ("ports: 90-80", "rising"),
    ("ports: 80, 443", "[443, 8000-8099]"), ("ports: '-'", "not a port"), ("ports: []", "the list is empty"),
    ("networks: []", "the list is empty"), ("networks: 10.1.2.3/16", "write 10.1.0.0/16 for the range"),
    ("networks: 10.0.0.0/33", "not an address or a CIDR range"), ("host: b.test", "repeated from line 2"),
  ])
  func refusesABadServerKey(line: String, phrase: String) throws {
    try fixture.expectRefusal(ofServerWith: line, saying: phrase)
  }

  @Test(arguments: [
    ("bücher.test", "xn--"), ("https://a.test/", "leave out the scheme"), ("a.test:443", "leave out the port"),
    ("'*.test:443'", "leave out the port"), ("fd00::1/8", "write fd00::/8 for the range"),
    (".corp.test", #"write "*.corp.test""#), ("a.*.test", "only at the start"),
    ("a.test b.test", "an entry of its own"),
    ("*.corp.test", "put a wildcard in quotes"), ("*", "put a wildcard in quotes"),
    ("*corp", "put a wildcard in quotes"),
    ("!vault.test", "as a tag"), (#""a\e[2J""#, #""a\u001B[2J""#),
  ])
  func refusesABadHost(host: String, phrase: String) throws {
    try expect("servers:\n  - allow: everyone\n    host: \(host)", line: 3, says: phrase)
    try expect("deny:\n  - \(host)", line: 2, says: phrase)
  }

  @Test(arguments: [
    ("[staff]", "write group:staff, user:staff"), ("[team:a]", "write group:NAME"),
    ("['group:']", "a name after the colon"),
    ("[group: staff]", "a space after its colon"), ("['user: bob']", "a space after its colon"),
    ("group:staff, user:bob", "brackets and commas"), ("['everyone:']", "write group:NAME"),
    ("", "the value is missing"),
  ])
  func refusesABadAllowList(allow: String, phrase: String) throws {
    try expect("servers:\n  - host: a.test\n    allow: \(allow)", line: 3, says: phrase)
  }

  @Test func overlappingPortsNameBothEntries() throws {
    try expect(
      """
      servers:
        - {host: a.test, ports: [1-9000, 22], allow: everyone}
        - {host: b.test, allow: everyone}
        - {host: A.test., allow: everyone}
      """, line: 4, says: "port 80 of a.test is already listed on line 2")
  }

  @Test func aTokenHasOneOwner() throws {
    try expect(
      "clients:\n  tokens:\n  - {user: a, sha256: \(digestA)}\n  - {user: b, sha256: \(digestA.uppercased())}", line: 4,
      says: #"already listed for "a""#)
  }

  @Test func aTokenWrittenInPlaceOfItsDigestIsNotShown() throws {
    let message = try fixture.refusal(of: "clients: {tokens: {user: a, sha256: hunter2}}")
    #expect(message.contains("64 hexadecimal digits") && !message.contains("hunter2"))
  }

  @Test(arguments: [
    "2030-02-30", "01/02/2030", "2030-1-2", "2030-01-02T03:04:05", "2030-01-02T24:00:00Z", "2030-01-02x",
  ])
  func refusesABadDate(written: String) throws {
    try expect("clients: {tokens: {user: a, sha256: \(digestA), expires: \(written)}}", says: "2030-12-31T17:00:00Z")
  }

  @Test(arguments: [
    ("log:\n\tqueries: true", 2, "not tabs"), ("workers: 1\nlisten: [::1]:8443", 2, #""[::1]:8443""#),
    ("workers: 1\n---\nlog: {}", 3, "a second YAML document"), ("log: {<<: 1}", 1, "no keys to merge"),
    ("```yaml", 1, "Markdown fence"), ("[a]: 1", 1, "not text"), ("deny: &loop [*loop]", 1, "no anchor"),
    ("workers: 1\n# \u{1}", 2, "UTF-8"),
  ])
  func refusesBadYAML(text: String, line: Int, phrase: String) throws {
    try expect(text, line: line, says: phrase)
  }

  @Test func nestingIsBoundedThroughAliasesToo() throws {
    try expect("deny: " + String(repeating: "[", count: 100_000), says: "nested more than 32 deep")
    let chain = (1...40).map { "&a\($0) [*a\($0 - 1)]" }.joined(separator: ", ")
    try expect("deny: [&a0 a.test, \(chain)]", says: "nested more than 32 deep")
  }

  @Test func aliasesCannotMultiplyAFile() throws {
    let levels = (1...12).map { "&a\($0) [\(String(repeating: "*a\($0 - 1), ", count: 10))]" }.joined(separator: ", ")
    try expect("deny: [&a0 a.test, \(levels)]", says: "with its aliases written out")
  }

  @Test func aFileIsBounded() throws {
    try fixture.scratch.run("truncate --size 65M huge")
    try expect("clients: {ca: huge}", says: "larger than 64MiB")
  }
}
