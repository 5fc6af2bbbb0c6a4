import SallyportPolicy
import SallyportWire
import TestSupport
import Testing

@testable import SallyportConfiguration

private let withCredentials = "via: {url: 'http://p.test', credentials_file: secret}"

struct ViaTests {
  let fixture: ConfigurationFixture

  init() throws { fixture = try ConfigurationFixture() }

  @Test(arguments: [
    ("http://p.test:3128", "p.test:3128", false), ("HTTP://P.test/", "p.test:80", false),
    ("https://p.test", "p.test:443", true), ("{url: 'https://[fd00::1]:3129/'}", "[fd00::1]:3129", true),
  ])
  func urls(via: String, endpoint: String, usesTLS: Bool) throws {
    let expected = ParentProxySetting(endpoint: try #require(Endpoint(endpoint)), usesTLS: usesTLS)
    #expect(try fixture.rule(with: "via: \(via)").parent == expected)
  }

  @Test(arguments: [
    ("p.test:3128", "neither http:// nor https://"), ("socks5://p.test", "neither"), ("http://", "not a host"),
    ("http://p.test/proxy.pac", "without a path"), ("http://p.test:0", "not a host"),
    ("[http://p.test, http://q.test]", "not a single value"), ("{credentials_file: a}", #""url" is missing"#),
    ("http://p.test\nnetworks: 10.0.0.0/8", "`networks` can't apply"),
    ("http://p.test\ncluster: b.test", "`cluster` can't apply"),
  ])
  func refusesABadParent(via: String, phrase: String) throws {
    try fixture.expectRefusal(ofServerWith: "via: \(via)", saying: phrase)
  }

  @Test(arguments: [
    "http://me:hunter2@p.test", "{url: http://me:a,hunter2@p.test}",
    "{url: http://p.test, credentials_file: me:hunter2}",
  ])
  func aPasswordInTheWrongPlaceIsNotShown(via: String) throws {
    #expect(try !fixture.expectRefusal(ofServerWith: "via: \(via)", saying: "file").contains("hunter2"))
  }

  @Test(arguments: ["me:p#ä s:s", "me:p#ä s:s\n", "\u{FEFF}me:p#ä s:s\r\n", "\nme:p#ä s:s\r \r"])
  func credentialsAsSaved(text: String) throws {
    try fixture.scratch.write("secret", text)
    let encoded = try fixture.scratch.run("printf 'me:p#ä s:s' | openssl base64 -A")
    #expect(try fixture.rule(with: withCredentials).parent?.authorization == "Basic \(encoded.trimmed)")
    #expect(try fixture.warnings(of: ConfigurationFixture.server(with: withCredentials)).isEmpty)
  }

  @Test func aSpaceAtTheEndIsKeptWithAWarning() throws {
    try fixture.scratch.write("secret", "a:b \n")
    #expect(try fixture.rule(with: withCredentials).parent?.authorization == "Basic YTpiIA==")
    #expect(
      try fixture.warnings(of: ConfigurationFixture.server(with: withCredentials)).map { $0.contains("a space") } == [
        true
      ])
  }

  @Test(arguments: [
    ("", "no colon"), ("hunter2", "no colon"), (#"me\nhunter2"#, "more than one line"),
    (#"me:hunter2\t"#, "control character"), (#"me:hunter2\344"#, "not UTF-8"),
  ])
  func badCredentials(format: String, phrase: String) throws {
    try fixture.scratch.run("printf '\(format)' > secret")
    #expect(try !fixture.expectRefusal(ofServerWith: withCredentials, saying: phrase).contains("hunter2"))
  }
}
