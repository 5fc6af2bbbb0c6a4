import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportRegistry

/// The claims that a device makes with a request for its view, and what follows from them.
///
/// Only claims that have just been made wipe a device. Those on record may be from before an upgrade, so they block it
/// until it reports again, which a connected device does at once.
struct ClaimsReport: Sendable {
  private let policy: CompliancePolicy
  private let claims: DeviceClaims?
  /// Whether the request replaces what is on record. One that names a library and has no claims takes them away.
  private let isReport: Bool

  init(in request: LocalRequest, under snapshot: ConfigurationSnapshot) throws(LocalRequestError) {
    policy = snapshot.compliancePolicy
    claims = try DeviceClaims(parameter: request.parameter)?.validated(under: snapshot)
    isReport = claims != nil || request.parameter(DeviceEndpoint.libraryVersionParameter) != nil
  }

  private var violations: [RuleViolation] { claims.map(policy.violations(of:)) ?? [] }

  /// Whether `save` would change the device's row.
  func changes(_ device: RegisteredDevice) -> Bool {
    isReport && (claims != device.claims || (device.wipe == .none && violations.wiping != nil))
  }

  /// Saves the device with these claims. It audits each new violation, and orders the wipe that a rule demands.
  func save(_ stored: RegisteredDevice, in transaction: RegistryTransaction) throws {
    var device = stored
    if isReport { device.claims = claims }
    try transaction.save(device)
    guard device.wipe == .none else { return }
    let known = (stored.claims.map(policy.violations(of:)) ?? []).map(\.rule)
    for violation in violations where !known.contains(violation.rule) {
      try transaction.audit("device.violation", by: violation.actor, subject: device.id, detail: "of \(device.user)")
    }
    if let violation = violations.wiping { _ = try transaction.apply(.wipe, to: device, by: violation.actor) }
  }
}

extension RuleViolation {
  /// The actor of an audit entry that the rule has caused: its key in the configuration.
  fileprivate var actor: String { "registry.compliance.\(rule)" }
}

extension DeviceClaims {
  /// Returns the claims as the registry keeps them, or throws if they are malformed.
  func validated(under snapshot: ConfigurationSnapshot) throws(LocalRequestError) -> DeviceClaims {
    guard isValid else {
      throw LocalRequestError(
        400, "The osId and osVersion must each be 1 to \(Self.wordSizeLimit) of a-z, 0-9 and the signs ._-+~^.")
    }
    return snapshot.compliancePolicy.recorded(self)
  }
}

extension ConfigurationSnapshot {
  /// The compliance rules, of which there may be none.
  var compliancePolicy: CompliancePolicy { configuration.registry?.compliance ?? CompliancePolicy() }
}

extension ComplianceView {
  init(of device: RegisteredDevice, under policy: CompliancePolicy) {
    self.init(policy: policy, claims: device.claims.map(policy.recorded), violations: policy.violations(of: device))
  }
}
