import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy

/// The compliance rules that a device breaks, by its own judgement and by the gateway's last view. It does no I/O.
struct ComplianceState {
  /// What the device has found on its machine.
  private var found: [RuleViolation] = []
  /// What the gateway has found in the claims that it has on record, which may be another process's.
  private var reported: [RuleViolation] = []
  private var absence: RuleViolation?

  /// One violation for each rule that is broken.
  var violations: [RuleViolation] {
    found + reported.filter { violation in !found.contains { $0.rule == violation.rule } }
      + [absence].compactMap(\.self)
  }

  /// Whether the device refuses itself, whatever the gateway has said.
  var isBlocking: Bool { found.contains { $0.action != .report } || absence?.action ?? .report != .report }

  /// The error of a blocked device's tasks.
  var blockError: DeviceError {
    let enforced = violations.enforced
    return enforced.isEmpty ? .blocked : .noncompliant(enforced)
  }

  /// The error of a wiped device's tasks.
  var wipeError: DeviceError { violations.wiping.map(DeviceError.wipedByRule) ?? .wiped }

  /// Returns whether the device's own judgement is that this rule wipes it.
  func demandsWipe(under rule: CompliancePolicy.Name) -> Bool {
    (found + [absence].compactMap(\.self)).contains { $0.rule == rule.rawValue && $0.action == .wipe }
  }

  mutating func judge(_ claims: DeviceClaims?, under view: ComplianceView) {
    found = claims.map(view.policy.violations(of:)) ?? []
    reported = view.violations
    if view.policy.lastContact == nil { absence = nil }
  }

  /// Judges the time since the last contact. A clock that has been set back hides how long that is, so it blocks the
  /// device, and never wipes it.
  mutating func judge(absenceOf seconds: TimeInterval, under policy: CompliancePolicy) {
    guard seconds < -DeviceStateMachine.clockTolerance, let action = policy.lastContact?.consequence.action else {
      absence = policy.violation(afterAbsenceOf: seconds)
      return
    }
    absence = RuleViolation(
      rule: CompliancePolicy.Name.lastContact.rawValue, action: action == .wipe ? .block : action,
      reason: "The device's clock has been set back, so it must reach its gateway.")
  }
}
