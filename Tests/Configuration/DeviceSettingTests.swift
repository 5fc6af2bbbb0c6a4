import SallyportPolicy
import SallyportRegistry
import Testing

@testable import SallyportConfiguration

@Suite struct DeviceSettingTests {
  let fixture: ConfigurationFixture

  init() throws {
    fixture = try ConfigurationFixture()
    try fixture.issue("devices", days: 90)
  }

  static func registry(_ keys: String = "", ca: String = "devices") -> String {
    "registry: {database: state/a.db, ca: {certificate: \(ca).pem, key: \(ca).key}, \(keys)}"
  }

  @Test func aRegistryHasItsDefaultsAndNeedsNoClients() throws {
    let registry = try #require(try fixture.load("clients:\n" + Self.registry()).registry)
    #expect(registry.database == .file(fixture.scratch.path("state/a.db")))
    #expect([registry.certificateLifetime, registry.keyLifetime, registry.grace] == [7, 7, 30].map { $0 * 86400 })
  }

  @Test(arguments: [
    "mysql://a:hunter2@b/c", "postgres://a:p@hunter2@b/c", "postgres://a:p/hunter2@b/c", "postgres://a:p?hunter2@b/c",
    "postgres://a:%hunter2@b/c", "postgres://b/c?hunter2=1", "host=b password=hunter2",
  ])
  func aFaultyURLIsRefusedWithoutItsPassword(url: String) throws {
    let message = try fixture.refusal(of: "registry: {database: '\(url)'}")
    #expect(message.contains("postgres://USER@HOST") && !message.contains("hunter2"))
  }

  @Test func aURLIsShownWithoutItsSecrets() throws {
    let text = Self.registry().replacing("state/a.db", with: "'postgresql://a:hunter2@b:1,c/d?password=hunter2'")
    #expect(try fixture.load(text).registry?.database.description == "postgresql://b:1,c/d")
  }

  @Test func devicesLockThemselvesOnlyIfAsked() throws {
    let plain = try #require(try fixture.load(Self.registry()).registry)
    let strict = try #require(try fixture.load(Self.registry("idle_lock: 15m, offline_lock: 30d")).registry)
    #expect([plain.idleLock, plain.offlineLock, strict.idleLock, strict.offlineLock] == [nil, nil, 900, 2_592_000])
  }

  @Test func anAppsSettingsKeepTheirTypes() throws {
    let text = """
      apps: {id: a, allow: everyone, config: {n: 3, x: 0.5, b: True, q: &q "3", r: *q, v: 1.10, z: 007, l: [no, ~]}}
      """
    let expected: [String: AppSetting] = [
      "n": .integer(3), "x": .number(0.5), "b": .flag(true), "q": .text("3"), "r": .text("3"), "v": .text("1.10"),
      "z": .text("007"), "l": .list([.text("no"), .null]),
    ]
    #expect(try fixture.load(text).entitlements["a"]?.config == .section(expected))
  }

  @Test func aListOfVersionsIsThoseThatAreAllowed() throws {
    let versions = try #require(try fixture.load("apps: {id: a, allow: [], versions: [1.10, 2]}").entitlements["a"])
      .versions
    #expect(["1.10", "1.1", "2.0.0"].map(versions.admits) == [true, false, true])
  }

  @Test func aDeviceAuthorityThatTheClientsHaveSignedIsRefused() throws {
    try fixture.scratch.run(
      "openssl req -x509 -key devices.key -subj /CN=Sub -CA ca.pem -CAkey ca.key -out devices.pem")
    #expect(try fixture.refusal(of: Self.registry()).contains("one has signed the other"))
  }

  @Test(arguments: [
    (registry(ca: "ca"), "one of clients.ca"), (registry("previous_ca: ca.pem"), "one of clients.ca"),
    (registry("grace: soon"), "not a duration"), ("registry: {database: a.db}", #"the key "ca" is missing"#),
    (registry("password_file: a.txt"), "has no password"), (registry("outage_limit: 1s"), "outage_limit"),
    (registry("idle_lock: 15"), "not a duration"), (registry("idle_lock: 0s"), "from 1s to 3650d"),
    (registry("offline_lock: 500ms"), "from 1s to 3650d"), (registry("offline_lock: -1d"), "not a duration"),
    ("direct: https://cdn.example/", "leave out the scheme"), ("direct: ['cdn.example:443']", "leave out the port"),
    ("direct: [.cdn.example]", #"write "*.cdn.example""#),
    ("backend: {listen: '0.0.0.0:17080'}", "anybody on the network"),
    ("backend: {listen: '127.0.0.1:8443'}", "another listener"),
    ("backend: {listen: '127.0.0.1:1', clients: {ca: ca.pem}}", "only over TLS"),
    ("apps: [{id: a, allow: []}, {id: a, allow: []}]", "already listed"),
    ("apps: {id: a, allow: [], versions: '>=2'}", "use `minimum`"),
    ("apps: {id: a, allow: [], config: text}", "set of keys"),
    ("admin: {listen: '127.0.0.1:1', tokens: {name: a, access: readonly, sha256: \(digestA)}}", #"mean "read-only""#),
    ("admin: {listen: '127.0.0.1:1', protected: app:mail}", "only groups and users can be protected"),
  ])
  func refuses(line: String, phrase: String) throws {
    let message = try fixture.refusal(of: line)
    #expect(message.hasPrefix("test.yaml:1: ") && message.contains(phrase) && !message.contains("secret"), "\(message)")
  }
}
