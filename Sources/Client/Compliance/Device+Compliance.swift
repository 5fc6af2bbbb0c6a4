import SallyportDeviceCore
package import SallyportPolicy
import SallyportTransport

/// One of the administrator's compliance rules that a device breaks.
public struct ComplianceViolation: Equatable, Sendable {
  /// The name of a rule. It is not an enum, because a later gateway may have more rules.
  public struct Rule: RawRepresentable, Hashable, Sendable {
    /// The operating system is too old, or is not one of those that are allowed.
    public static let osVersion = Rule(rawValue: CompliancePolicy.Name.osVersion.rawValue)
    /// A debugger is attached to a process that runs the device.
    public static let debugger = Rule(rawValue: CompliancePolicy.Name.debugger.rawValue)
    /// The device has not reached a gateway for too long.
    public static let lastContact = Rule(rawValue: CompliancePolicy.Name.lastContact.rawValue)

    /// The rule's key in the gateway's configuration, such as `os_version`.
    public let rawValue: String

    /// Names a rule by its key in the gateway's configuration.
    public init(rawValue: String) {
      self.rawValue = rawValue
    }
  }

  /// What a rule does about a device that breaks it.
  public enum Action: String, Sendable {
    /// The administrator sees the violation, and the device goes on working.
    case report
    /// The device's state is `blocked` until it complies.
    case block
    /// The device is blocked, and its store is erased.
    case wipe
  }

  /// The rule that is broken.
  public let rule: Rule
  /// What follows from the violation.
  public let action: Action
  /// A sentence for the user: the administrator's, or else the rule's own.
  public let reason: String

  /// Describes a violation, such as for a test of how an app shows it.
  public init(rule: Rule, action: Action, reason: String) {
    self.rule = rule
    self.action = action
    self.reason = reason
  }

  package init(_ violation: RuleViolation) {
    let action = Action(rawValue: violation.action.rawValue) ?? .block
    self.init(rule: Rule(rawValue: violation.rule), action: action, reason: violation.reason)
  }
}

extension Device {
  /// The compliance rules that the device breaks, also those that only report. It is empty until the device has been
  /// unlocked. After a wipe by a rule, it says why.
  public var violations: [ComplianceViolation] { snapshot.violations.map(ComplianceViolation.init) }

  /// A new stream of `violations`, which starts with the present ones and has the whole list again after each change.
  public var violationUpdates: AsyncStream<[ComplianceViolation]> {
    access.observer.compliance.violations.stream { [violations] }
  }

  /// The violations in the form that the commands print.
  package var ruleViolations: [RuleViolation] { snapshot.violations }
}

/// Tells a device's listeners of changes to its violations and to its local blocks.
final class ComplianceEvents: Sendable {
  let violations = EventBroadcaster<[ComplianceViolation]>()
  /// Has an event whenever the local blocks may have changed, or have become readable.
  let localBlocks = EventBroadcaster<Void>()
  private let last = Locked(DeviceSnapshot())

  deinit {
    violations.finish()
    localBlocks.finish()
  }

  /// Takes a snapshot that has been published.
  func follow(_ snapshot: DeviceSnapshot) {
    let previous = last.withLock { last in
      defer { last = snapshot }
      return last
    }
    if snapshot.violations != previous.violations { violations.send(snapshot.violations.map(ComplianceViolation.init)) }
    if snapshot.state != previous.state { localBlocks.send(()) }
  }
}
