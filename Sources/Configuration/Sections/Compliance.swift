import SallyportPolicy

extension CompliancePolicy {
  /// A connected device is noted once a minute, so a limit near that would list it as away.
  private static let shortestAbsence = 3600
  /// A device can't tell a gateway that is down from one that is out of its reach, so a wipe must outlast any outage.
  private static let shortestAbsenceForWipe = 7 * 86400

  /// Reads `registry.compliance`. Returns nil if it has no rule.
  static func read(_ setting: Setting, in context: LoadContext) throws(Diagnostic) -> CompliancePolicy? {
    let section = try setting.section(keys: Name.allCases.map(\.rawValue))
    var policy = CompliancePolicy()
    if let rule = section[Name.osVersion.rawValue] { policy.osVersion = try OSVersionRule(setting: rule, in: context) }
    if let rule = section[Name.debugger.rawValue] {
      policy.debugger = try Consequence(in: rule.section(keys: Consequence.keys))
    }
    if let rule = section[Name.lastContact.rawValue] { policy.lastContact = try lastContactRule(in: rule) }
    return policy.rules.isEmpty ? nil : policy
  }

  private static func lastContactRule(in setting: Setting) throws(Diagnostic) -> LastContactRule {
    let section = try setting.section(keys: ["within"] + Consequence.keys)
    let limit = try section.required("within", example: "30d")
    let rule = try LastContactRule(
      within: limit.seconds(atLeast: shortestAbsence), consequence: Consequence(in: section))
    guard rule.consequence.action != .wipe || rule.within >= shortestAbsenceForWipe else {
      throw limit.diagnostic(
        "a wipe after less than 7d could erase every device during an outage of the gateway",
        fix: "write 7d or more, or `action: block`")
    }
    return rule
  }
}

extension CompliancePolicy.Consequence {
  fileprivate static let keys = ["action", "reason"]
  private static let reasonSizeLimit = 500

  fileprivate init(in section: Section) throws(Diagnostic) {
    let action = try section["action"]?.keyword(among: RuleAction.allCases.map(\.rawValue))
    try self.init(
      action: action.flatMap(RuleAction.init(rawValue:)) ?? .report, reason: section["reason"].map(Self.reason))
  }

  /// Returns the text on one line, since it becomes part of refusals and of records.
  private static func reason(in setting: Setting) throws(Diagnostic) -> String {
    let text = try setting.text().split(whereSeparator: \.isWhitespace).joined(separator: " ")
    guard (1...reasonSizeLimit).contains(text.utf8.count),
      !text.unicodeScalars.contains(where: { $0.properties.generalCategory == .control })
    else {
      throw setting.diagnostic(
        "it must have 1 to \(reasonSizeLimit) bytes and no control character", fix: "write a sentence or two")
    }
    return text
  }
}

extension CompliancePolicy.OSVersionRule {
  fileprivate init(setting: Setting, in context: LoadContext) throws(Diagnostic) {
    let section = try setting.section(keys: ["minimum", "allow_unlisted"] + CompliancePolicy.Consequence.keys)
    let list = try section.required("minimum", example: "{debian: 12, ubuntu: 22.04}")
    var minimum: [String: String] = [:]
    for (key, value) in try list.entries() {
      let id = key.lowercased()
      guard DeviceClaims.isWord(id), minimum[id] == nil else {
        throw value.diagnostic(
          "this is not the id of a distribution, or is listed twice", fix: "write each ID of /etc/os-release once")
      }
      let version = try value.keyword()
      guard version == Self.anyVersion || Version(version) != nil else {
        throw value.invalid("a version", fix: "write VERSION_ID of /etc/os-release, as in 22.04, or `any`")
      }
      if id == "debian", version.contains(".") {
        context.warn(
          value.diagnostic(
            "Debian's VERSION_ID has no point release, so a device with 12.10 says 12, which is less",
            fix: "write a whole number"))
      }
      minimum[id] = version
    }
    guard !minimum.isEmpty else {
      throw list.diagnostic("no distribution is listed", fix: "add one, as in `debian: 12`")
    }
    try self.init(
      minimum: minimum, allowsUnlisted: section["allow_unlisted"]?.flag() ?? true,
      consequence: CompliancePolicy.Consequence(in: section))
  }
}
