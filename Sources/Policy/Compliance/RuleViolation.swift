/// What happens to a device that breaks a compliance rule.
package enum RuleAction: String, CaseIterable, Codable, Sendable {
  case report, block, wipe

  /// An action that a later gateway has added counts as a block, so that it doesn't hide the rest of a view.
  package init(from decoder: any Decoder) throws {
    self = RuleAction(rawValue: try String(from: decoder)) ?? .block
  }
}

/// A compliance rule that a device breaks. A member's name is its key on the wire.
package struct RuleViolation: Codable, Equatable, Sendable {
  /// The rule's key in `registry.compliance`.
  package let rule: String
  package var action: RuleAction
  /// The sentence that the user sees.
  package let reason: String

  package init(rule: String, action: RuleAction, reason: String) {
    self.rule = rule
    self.action = action
    self.reason = reason
  }
}

extension [RuleViolation] {
  /// Those that refuse the device.
  package var enforced: [RuleViolation] { filter { $0.action != .report } }

  /// The first that erases the device, if any does.
  package var wiping: RuleViolation? { first { $0.action == .wipe } }

  /// The reasons, each with its rule, as the end of a sentence that has yet to get its full stop.
  package var summary: String {
    map { "\($0.reason.hasSuffix(".") ? String($0.reason.dropLast()) : $0.reason) (\($0.rule))" }
      .joined(separator: "; ")
  }
}
