import FoundationEssentials
package import SallyportPolicy
import SallyportWire

/// One line of `log.audit`: an audit entry as the admin API shows it, with what a restore needs.
///
/// Every transaction raises the registry's revision by one, and has at least one line. So a revision without its lines
/// is a gap.
package struct AuditLine: Codable, Sendable {
  /// A line's place in the registry's history.
  struct Commit: Codable, Hashable {
    let revision: Int
    /// The digests of the newest audit entry before and after the transaction. They tell apart two histories that have
    /// given out the same revision.
    let follows: String
    let head: String
    /// The number of the transaction's lines.
    let parts: Int
  }

  private static let timeFormat = Date.ISO8601FormatStyle(includingFractionalSeconds: true)

  /// The entry's id, or nil if the registry has no entry for this line.
  var id: String?
  let time: String
  let actor: String
  let action: String
  var subject: String?
  var detail: String?
  package var node: String?
  /// The registry's id, or nil for a line that a restore has no use for.
  var registry: String?
  var commit: Commit?
  /// Which of the transaction's lines this is, from 1.
  var part: Int?
  /// For a line that is no transaction's, the latest revision that its node knew of.
  var seen: Int?
  /// Some of the transaction's changes. They need not be those of this line's entry.
  var changes: [RowChange]?

  /// Makes a line for an action that has no entry in the registry.
  package init(_ action: String, by actor: String, subject: String? = nil, detail: String? = nil) {
    self.init(action, by: actor, subject: subject, detail: detail, at: Instant.unixTime)
  }

  init(_ action: String, by actor: String, subject: String? = nil, detail: String? = nil, at unixTime: Int) {
    time = Self.text(ofTime: unixTime)
    self.actor = actor
    self.action = action
    self.subject = subject
    self.detail = detail
  }

  init(_ entry: AuditEntry) {
    self.init(entry.action, by: entry.actor, subject: entry.subject, detail: entry.detail, at: entry.time)
    id = "\(entry.number)"
  }

  /// The entry that the registry has for this line, if any.
  var entry: AuditEntry? {
    guard let number = id.flatMap({ Int($0) }), let date = try? Self.timeFormat.parse(time) else { return nil }
    return AuditEntry(
      number: number, time: Int(date.timeIntervalSince1970), actor: actor, action: action, subject: subject,
      detail: detail)
  }

  /// Returns a time in RFC 3339, in which form later times sort last.
  static func text(ofTime unixTime: Int) -> String {
    Date(timeIntervalSince1970: Double(unixTime)).formatted(timeFormat)
  }

  /// Returns the lines as JSON, each with its line feed.
  package static func encode(_ lines: [AuditLine], from node: String) -> [UInt8] {
    let encoder = JSONEncoder()
    encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
    var bytes: [UInt8] = []
    for var line in lines {
      line.node = node
      // Strings and whole numbers always encode.
      bytes += (try? encoder.encode(line)) ?? Data()
      bytes.append(.lineFeed)
    }
    return bytes
  }
}

// A restriction that could not be saved is in force all the same. The registry may be failing for good, and then these
// lines are all that a restore can learn it from.
extension AuditLine {
  package static func unsaved(_ action: RegisteredDevice.Action, of device: String, by actor: String) -> AuditLine {
    var line = AuditLine("registry.unsaved", by: actor, subject: device, detail: "device.\(action.rawValue)")
    line.changes = [RowChange(order: RowChange.Order(device: device, action: action.rawValue))]
    return line
  }

  package static func unsavedDisable(of user: String, by actor: String) -> AuditLine {
    var line = AuditLine("registry.unsaved", by: actor, subject: user, detail: "user.disable")
    line.changes = [RowChange(name: RowChange.Name(name: user, disabled: true, byDirectory: false))]
    return line
  }
}
