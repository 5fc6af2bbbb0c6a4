import SallyportPolicy
import Testing

@testable import SallyportConfiguration

@Suite struct LocalAppsSettingTests {
  let fixture: ConfigurationFixture

  init() throws {
    fixture = try ConfigurationFixture()
    try fixture.issue("devices", days: 90)
  }

  /// Returns a configuration with the apps a to d, of which the first has `appKeys`.
  private func text(registryKeys: String = "", appKeys: String = "") -> String {
    let others = ["b", "c", "d"].map { "{id: \($0), allow: everyone}" }.joined(separator: ", ")
    return DeviceSettingTests.registry(registryKeys) + "\napps: [{id: a, allow: everyone, \(appKeys)}, \(others)]"
  }

  @Test(arguments: ["", "easy_activation: false", "local_services: []", "services: [mail]"])
  func allIsOffByDefault(keys: String) throws {
    let registry = try #require(try fixture.load(text(appKeys: keys)).registry)
    #expect(registry.localApps == nil)
  }

  @Test(arguments: ["easy_activation: true", "local_services: print"])
  func eitherKeyOfAnAppTurnsItOn(keys: String) throws {
    #expect(try fixture.load(text(appKeys: keys)).registry?.localApps?.authorities.count == 1)
  }

  @Test func delegatesKeepTheirOrder() throws {
    let registry = try fixture.load(text(registryKeys: "authentication_delegates: [c, a, b]")).registry
    #expect(registry?.localApps?.delegates == ["c", "a", "b"])
  }

  @Test(arguments: [
    ("[]", "the list is empty"), ("[a, b, c, d]", "at most 3"), ("[a, a]", "listed twice"), ("[e]", "not in `apps`"),
    ("[a], store_password: {required: false}", "needs a password"),
  ])
  func faultyDelegatesAreRefused(value: String, phrase: String) throws {
    let message = try fixture.refusal(of: text(registryKeys: "authentication_delegates: \(value)"))
    #expect(message.hasPrefix("test.yaml:1: registry.authentication_delegates: ") && message.contains(phrase))
  }

  @Test(arguments: ["easy_activation: perhaps", "local_services: [{version: 1}]"])
  func aFaultyKeyOfAnAppIsRefused(keys: String) throws {
    #expect(try fixture.refusal(of: text(appKeys: keys)).hasPrefix("test.yaml:2: apps."))
  }
}
