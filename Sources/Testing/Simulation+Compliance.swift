public import SallyportClient
import SallyportDeviceCore
import SallyportPolicy

// The administrator's compliance rules, and the machine that they judge. Each call returns once the running devices have
// followed it.

extension Simulation {
  /// Sets the rule on the version of the operating system.
  /// - Parameters:
  ///   - minimum: The oldest version of each distribution by its id, as in `["debian": "13"]`.
  ///   - allowsUnlisted: Whether other distributions comply.
  ///   - action: What happens to a device that breaks the rule.
  ///   - reason: The sentence for the user. Nil means the rule's own.
  public func requireOSVersion(
    _ minimum: [String: String], allowsUnlisted: Bool = true, action: ComplianceViolation.Action, reason: String? = nil
  ) async {
    let rule = CompliancePolicy.OSVersionRule(
      minimum: minimum, allowsUnlisted: allowsUnlisted, consequence: .init(action, reason: reason))
    await changeRules { $0.osVersion = rule }
  }

  /// Sets the rule against debuggers. It goes by `setDebuggerAttached`, so a real debugger on the tests doesn't break it.
  public func forbidDebugger(action: ComplianceViolation.Action, reason: String? = nil) async {
    await changeRules { $0.debugger = .init(action, reason: reason) }
  }

  /// Sets how long a device may be offline, in whole seconds. A wipe by this rule happens at the device's next `unlock`,
  /// if it is still offline then.
  public func requireContact(within duration: Duration, action: ComplianceViolation.Action, reason: String? = nil) async
  {
    let rule = CompliancePolicy.LastContactRule(
      within: Int(duration.components.seconds), consequence: .init(action, reason: reason))
    await changeRules { $0.lastContact = rule }
  }

  /// Removes all compliance rules, which lifts their blocks.
  public func removeComplianceRules() async {
    await simulator.changeSettings { $0.compliance = nil }
  }

  /// Sets the operating system of all devices, as `ID` and `VERSION_ID` of os-release. It is `debian` `12` at first.
  public func setOperatingSystem(id: String, version: String?) async {
    await simulator.changeMachine {
      $0.osId = id
      $0.osVersion = version
    }
  }

  /// Attaches a simulated debugger to all devices, or detaches it.
  public func setDebuggerAttached(_ isAttached: Bool) async {
    await simulator.changeMachine { $0.debugger = isAttached }
  }

  private func changeRules(_ change: @Sendable (inout CompliancePolicy) -> Void) async {
    await simulator.changeSettings {
      var policy = $0.compliance ?? CompliancePolicy()
      change(&policy)
      $0.compliance = policy
    }
  }
}

extension CompliancePolicy.Consequence {
  fileprivate init(_ action: ComplianceViolation.Action, reason: String?) {
    self.init(action: RuleAction(rawValue: action.rawValue) ?? .block, reason: reason)
  }
}
