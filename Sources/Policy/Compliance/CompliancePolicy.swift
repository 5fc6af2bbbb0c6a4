/// The rules of `registry.compliance`. The gateway and the device judge by the same code, and a device keeps the rules in
/// its store, so a member's name is its key on the wire, and one that is added must be optional.
package struct CompliancePolicy: Codable, Equatable, Sendable {
  /// The keys of the rules in the configuration, which are also their names in reports and messages.
  package enum Name: String, CaseIterable, Sendable {
    case osVersion = "os_version"
    case debugger
    case lastContact = "last_contact"
  }

  /// What a rule does about a device that breaks it.
  package struct Consequence: Codable, Equatable, Sendable {
    package let action: RuleAction
    /// The administrator's sentence for the user, or nil for the rule's own.
    package let reason: String?

    package init(action: RuleAction, reason: String? = nil) {
      self.action = action
      self.reason = reason
    }

    fileprivate func violation(of rule: Name, defaultReason: String) -> RuleViolation {
      RuleViolation(rule: rule.rawValue, action: action, reason: reason ?? defaultReason)
    }
  }

  package struct OSVersionRule: Codable, Equatable, Sendable {
    /// The minimum that every version of a distribution meets, and so does a release without a version.
    package static let anyVersion = "any"

    /// The oldest version of each distribution by its id, as the administrator has typed it.
    package let minimum: [String: String]
    /// Whether a distribution that is not in `minimum` complies.
    package let allowsUnlisted: Bool
    package let consequence: Consequence

    package init(minimum: [String: String], allowsUnlisted: Bool, consequence: Consequence) {
      self.minimum = minimum
      self.allowsUnlisted = allowsUnlisted
      self.consequence = consequence
    }
  }

  package struct LastContactRule: Codable, Equatable, Sendable {
    /// The seconds for which a device may go without a gateway.
    package let within: Int
    package let consequence: Consequence

    package init(within: Int, consequence: Consequence) {
      self.within = within
      self.consequence = consequence
    }
  }

  package var osVersion: OSVersionRule?
  package var debugger: Consequence?
  package var lastContact: LastContactRule?

  package init() {}

  /// The rules that are set, with their actions.
  package var rules: [(name: Name, action: RuleAction)] {
    let all: [(Name, Consequence?)] = [
      (.osVersion, osVersion?.consequence), (.debugger, debugger), (.lastContact, lastContact?.consequence),
    ]
    return all.compactMap { name, consequence in consequence.map { (name, $0.action) } }
  }

  /// Whether any rule blocks or wipes, which a library that makes no claims can't follow.
  package var isEnforced: Bool { rules.contains { $0.action != .report } }

  /// Returns the claims as the gateway keeps them. Without a rule on debuggers, it keeps no note of one.
  package func recorded(_ claims: DeviceClaims) -> DeviceClaims {
    DeviceClaims(osId: claims.osId, osVersion: claims.osVersion, debugger: claims.debugger && debugger != nil)
  }

  /// Returns the rules that these claims break.
  package func violations(of claims: DeviceClaims) -> [RuleViolation] {
    let attached = claims.debugger ? debugger : nil
    return [
      osVersion?.violation(of: claims),
      attached?.violation(of: .debugger, defaultReason: "A debugger is attached to the app, and must be detached."),
    ].compactMap(\.self)
  }

  /// Returns the rules that a device breaks, by its last claims. One that runs our library and has made none is blocked
  /// until it does, and one without our library is exempt.
  package func violations(of device: RegisteredDevice) -> [RuleViolation] {
    if let claims = device.claims { return violations(of: claims) }
    guard device.hasCurrentLibrary else { return [] }
    return rules.filter { $0.name != .lastContact && $0.action != .report }.map {
      RuleViolation(rule: $0.name.rawValue, action: .block, reason: "The device has yet to report on its machine.")
    }
  }

  /// Returns the violation of a device that has not reached a gateway for this many seconds, if that is one.
  package func violation(afterAbsenceOf seconds: Double) -> RuleViolation? {
    guard let lastContact, seconds >= Double(lastContact.within) else { return nil }
    let units: [(noun: String, seconds: Int)] = [("day", 86400), ("hour", 3600), ("minute", 60)]
    let unit = units.first { lastContact.within.isMultiple(of: $0.seconds) } ?? ("second", 1)
    let count = lastContact.within / unit.seconds
    let limit = "\(count) \(unit.noun)\(count == 1 ? "" : "s")"
    return lastContact.consequence.violation(
      of: .lastContact, defaultReason: "The device has not reached its gateway for \(limit).")
  }
}

extension CompliancePolicy.OSVersionRule {
  /// Only a version that is known to be too old wipes a device. What can't be compared is at most blocked.
  fileprivate func violation(of claims: DeviceClaims) -> RuleViolation? {
    func doubt(_ reason: String) -> RuleViolation {
      var violation = consequence.violation(of: .osVersion, defaultReason: reason)
      if violation.action == .wipe { violation.action = .block }
      return violation
    }
    let name = claims.osId
    guard let required = minimum[name] else {
      return allowsUnlisted ? nil : doubt("The operating system, \(name), is not one of those that are allowed.")
    }
    guard let oldest = Version(required) else { return nil }
    guard let claimed = claims.osVersion, let version = Version(claimed) else {
      return doubt("The operating system has no version number, and must be \(name) \(required) or later.")
    }
    guard version < oldest else { return nil }
    let reason = "The operating system is \(name) \(claimed), and must be upgraded to \(required) or later."
    // A system that says 12 may be at 12.10, and not tell its point release.
    let isVague = required.hasPrefix("\(claimed).")
    return isVague ? doubt(reason) : consequence.violation(of: .osVersion, defaultReason: reason)
  }
}
