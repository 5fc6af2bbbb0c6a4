import SallyportPolicy
import Testing

@Suite struct ComplianceTests {
  static func policy(_ action: RuleAction, allowsUnlisted: Bool = true, reason: String? = nil) -> CompliancePolicy {
    var policy = CompliancePolicy()
    policy.osVersion = .init(
      minimum: ["ubuntu": "22.04", "alpine": "3.10", "arch": "any"], allowsUnlisted: allowsUnlisted,
      consequence: .init(action: action, reason: reason))
    return policy
  }

  func status(library: String?, claims: DeviceClaims?, under policy: CompliancePolicy) -> DeviceStatus {
    var device = RegisteredDevice(id: "d1", user: "erin", groups: [], app: "mail", activated: 0)
    device.libraryVersion = library
    device.claims = claims
    return Entitlements(compliance: policy, needsCurrentLibrary: policy.isEnforced)
      .status(of: device, as: Identity(user: "erin", groups: []), isUserDisabled: false)
  }

  static let systems: [(id: String, version: String?, action: RuleAction?)] = [
    ("ubuntu", "22.04", nil), ("ubuntu", "22.10", nil), ("ubuntu", "21.10", .wipe), ("alpine", "3.9.6", .wipe),
    ("alpine", "3.10.0", nil), ("arch", nil, nil), ("ubuntu", nil, .block), ("ubuntu", "jammy", .block),
    ("ubuntu", "99999999999999999999", .block), ("ubuntu", "-", .block), ("fedora", "40", .block),
    ("alpine", "3", .block),
  ]

  @Test(arguments: systems)
  func onlyAVersionThatIsKnownToBeTooOldWipes(id: String, version: String?, action: RuleAction?) {
    let violations = Self.policy(.wipe, allowsUnlisted: false).violations(
      of: DeviceClaims(osId: id, osVersion: version))
    #expect(violations.first?.action == action)
  }

  @Test func anUnlistedDistributionCanBeAllowed() {
    #expect(Self.policy(.block).violations(of: DeviceClaims(osId: "fedora", osVersion: "1")) == [])
  }

  @Test func aReasonIsTheAdministratorsOrTheRulesOwn() {
    let old = DeviceClaims(osId: "ubuntu", osVersion: "20.04")
    #expect(Self.policy(.block, reason: "Call us.").violations(of: old).summary == "Call us (os_version)")
    #expect(
      Self.policy(.block).violations(of: old).map(\.reason) == [
        "The operating system is ubuntu 20.04, and must be upgraded to 22.04 or later."
      ])
  }

  @Test func aViolationThatOnlyReportsRefusesNobody() {
    let old = DeviceClaims(osId: "ubuntu", osVersion: "20.04")
    #expect(status(library: "0.2.0", claims: old, under: Self.policy(.report)) == .active)
    #expect(
      status(library: "0.2.0", claims: old, under: Self.policy(.block))
        == .noncompliant(Self.policy(.block).violations(of: old)))
  }

  @Test(arguments: ["0.1.0", "0.1", "odd"])
  func anEarlierLibraryIsToldToUpdateUnlessRulesOnlyReport(library: String) {
    #expect(status(library: library, claims: nil, under: Self.policy(.report)) == .active)
    #expect(
      status(library: library, claims: nil, under: Self.policy(.wipe))
        == .outdated(updateURL: nil, needsCurrentLibrary: true))
  }

  @Test func aDeviceThatHasYetToReportIsBlockedAndOneWithoutALibraryIsExempt() {
    let silence = RuleViolation(
      rule: "os_version", action: .block, reason: "The device has yet to report on its machine.")
    #expect(status(library: "0.2.0", claims: nil, under: Self.policy(.wipe)) == .noncompliant([silence]))
    #expect(status(library: nil, claims: nil, under: Self.policy(.wipe)) == .active)
  }

  @Test(arguments: ["", "a b", "a\n", "=1", "é", "Debian", String(repeating: "a", count: 65)])
  func claimsAreBoundedWords(text: String) {
    #expect(!DeviceClaims(osId: text, osVersion: nil).isValid && !DeviceClaims(osId: "a", osVersion: text).isValid)
  }
}
