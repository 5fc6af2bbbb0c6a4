package import SallyportPolicy

/// The part of a `DeviceView` that concerns `registry.compliance`. A device is sent it in every state.
package struct ComplianceView: Codable, Equatable, Sendable {
  /// The rules, which the device also applies by itself.
  package let policy: CompliancePolicy
  /// The claims that the gateway has on record. A device whose own differ reports again.
  package let claims: DeviceClaims?
  /// The rules that those claims break.
  package let violations: [RuleViolation]

  package init(policy: CompliancePolicy, claims: DeviceClaims?, violations: [RuleViolation]) {
    self.policy = policy
    self.claims = claims
    self.violations = violations
  }
}

extension DeviceClaims {
  /// The claims as the query parameters of `configuration`.
  package var parameters: [(name: String, value: String)] {
    [("osId", osId), ("debugger", "\(debugger)")] + (osVersion.map { [("osVersion", $0)] } ?? [])
  }

  /// Reads the claims from query parameters, and does not validate them. It fails if there are none.
  package init?(parameter: (String) -> String?) {
    guard let id = parameter("osId") else { return nil }
    self.init(osId: id, osVersion: parameter("osVersion"), debugger: parameter("debugger") == "true")
  }
}
