import SallyportPolicy
import Testing

@testable import SallyportConfiguration

@Suite struct ComplianceSettingTests {
  let fixture: ConfigurationFixture

  init() throws {
    fixture = try ConfigurationFixture()
    try fixture.issue("devices", days: 90)
  }

  func text(_ rules: String) -> String { DeviceSettingTests.registry("compliance: {\(rules)}") }

  @Test func versionsMeanWhatWasTyped() throws {
    let rules = "os_version: {minimum: {Ubuntu: 22.04, alpine: 3.10, arch: ANY}}"
    let rule = try #require(try fixture.load(text(rules)).registry?.compliance?.osVersion)
    #expect(rule.minimum == ["ubuntu": "22.04", "alpine": "3.10", "arch": "any"])
    #expect(rule.allowsUnlisted && rule.consequence == .init(action: .report))
  }

  @Test func onlyARuleThatRefusesNeedsTheCurrentLibrary() throws {
    let registries = try ["", "debugger: {}", "last_contact: {within: 1h, action: block}"].map {
      try #require(try fixture.load(text($0)).registry)
    }
    #expect(registries.map { $0.compliance != nil } == [false, true, true])
    #expect(registries.map(\.needsCurrentLibrary) == [false, false, true])
  }

  @Test func aReasonBecomesOneLine() throws {
    let registry = try fixture.load(text(#"debugger: {reason: "Call\n  us.\n"}"#)).registry
    #expect(registry?.compliance?.debugger?.reason == "Call us.")
  }

  @Test func aPointReleaseOfDebianIsWarnedOf() throws {
    let warnings = try fixture.warnings(of: text("os_version: {minimum: {debian: 12.10}}"))
    #expect(warnings.contains { $0.contains("no point release") })
  }

  @Test(arguments: [
    ("os_version: {action: block}", "is missing"), ("os_version: {minimum: {}}", "no distribution"),
    ("os_version: {minimum: {debian: bookworm}}", "not a version"),
    ("os_version: {minimum: {'a b': 1}}", "not the id"), ("os_version: {minimum: {a: 1, A: 2}}", "listed twice"),
    ("debugger: {action: erase}", "not a known value"), (#"debugger: {reason: "a\eb"}"#, "control character"),
    ("debugger: {reason: \(String(repeating: "a", count: 501))}", "500 bytes"), ("last_contact: {within: 59m}", "1h"),
    ("last_contact: {within: 6d, action: wipe}", "outage"),
  ])
  func aFaultyRuleIsRefused(rules: String, phrase: String) throws {
    #expect(try fixture.refusal(of: text(rules)).contains(phrase))
  }
}
