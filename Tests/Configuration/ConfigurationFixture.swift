import SallyportCrypto
import SallyportPolicy
import TestSupport
import Testing

@testable import SallyportConfiguration

let digestA = String(repeating: "a", count: 64)
let digestB = String(repeating: "b", count: 64)

/// A folder with the files that a configuration names.
struct ConfigurationFixture {
  private static let requiredLines = [
    "listen: 127.0.0.1:8443", "tls: {certificate: gateway.pem, key: gateway.key}", "clients: {ca: ca.pem}",
    "servers: [{host: a.test, allow: everyone}]",
  ]

  let scratch: Scratch

  init() throws {
    scratch = try Scratch()
    try issue("ca", days: 90)
    try issue("gateway", days: 90)
    try scratch.write("hosts", "")
  }

  func issue(_ name: String, days: Int) throws {
    let credential = try CertificateTemplate(.authority, commonName: name, days: days).issue()
    try scratch.write("\(name).pem", credential.leaf.pem())
    try scratch.write("\(name).key", credential.key.pem())
  }

  func load(whole bytes: some Sequence<UInt8>) throws -> Configuration {
    try scratch.write("test.yaml", bytes)
    return try Configuration.load(path: scratch.path("test.yaml"), hostsPath: scratch.path("hosts"))
  }

  /// Loads a configuration. `text` starts on line 1, and whichever required keys it lacks follow it.
  func load(_ text: String) throws -> Configuration {
    let written = Set(text.split(separator: "\n").map { $0.prefix { $0 != ":" } })
    let lacking = Self.requiredLines.filter { !written.contains($0.prefix { $0 != ":" }) }
    return try load(whole: ([text] + lacking).joined(separator: "\n").utf8)
  }

  /// Returns a `servers` section of one entry, in which `keys` start on line 4.
  static func server(with keys: String) -> String {
    "servers:\n  - host: a.test\n    allow: everyone\n    " + keys.replacing("\n", with: "\n    ")
  }

  func rule(with keys: String) throws -> Rule {
    try load(Self.server(with: keys)).accessList.rules[0]
  }

  /// Expects that a server entry is refused, and returns the whole message.
  @discardableResult
  func expectRefusal(ofServerWith keys: String, saying phrase: String) throws -> String {
    let message = try refusal(of: Self.server(with: keys))
    #expect(message.hasPrefix("test.yaml:4: ") && message.contains(phrase), "\(message)")
    return message
  }

  func refusal(of text: String) throws -> String {
    let error = try #require(throws: ConfigurationError.self) { try load(text) }
    return withoutFolder(error.description)
  }

  func warnings(of text: String) throws -> [String] {
    try load(text).warnings.map(withoutFolder)
  }

  private func withoutFolder(_ message: String) -> String {
    message.replacing(scratch.folder + "/", with: "")
  }
}
