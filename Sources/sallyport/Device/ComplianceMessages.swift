import SallyportClient
import SallyportConfiguration
import SallyportPolicy

extension Device {
  /// Returns what a compliance rule has done to the device, if one is the cause of its state.
  func complianceExplanation(of state: State) -> String? {
    let enforced = ruleViolations.enforced
    if state == .blocked, !enforced.isEmpty {
      return "requests are refused until the device complies: \(enforced.summary)".printable
    }
    guard state == .wiped, let violation = enforced.wiping else { return nil }
    return "a compliance rule has wiped the device, and its store is erased: \([violation].summary)".printable
  }

  /// Writes each violation to stderr when it begins, also one that changes no state.
  func noteViolations() async {
    var known: [ComplianceViolation] = []
    for await violations in violationUpdates {
      for violation in violations where !known.contains(violation) {
        let rule = "\(violation.rule.rawValue) (\(violation.action.rawValue))"
        Terminal.note("sallyport: the device breaks the rule \(rule): \(violation.reason)".printable)
      }
      known = violations
    }
  }
}
