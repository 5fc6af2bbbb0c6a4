import SallyportConfiguration
import SallyportRegistry

/// What `restore` prints.
struct RestoreResult: Encodable {
  private enum Key: CodingKey {
    case database, file, logs, restored, replaced
  }

  /// The most items of one list that the text shows.
  private static let listLimit = 50

  let database: String
  let file: String
  let logs: [String]
  let report: RestoreReport
  var isRestored = false
  /// Where the replaced registry is kept.
  var replaced: String?

  func encode(to encoder: any Encoder) throws {
    try report.encode(to: encoder)
    var container = encoder.container(keyedBy: Key.self)
    try container.encode(database, forKey: .database)
    try container.encode(file, forKey: .file)
    try container.encode(logs, forKey: .logs)
    try container.encode(isRestored, forKey: .restored)
    try container.encodeIfPresent(replaced, forKey: .replaced)
  }

  var text: String {
    let voided = report.voided
    let lead = isRestored ? "Restored" : report.gaps.isEmpty ? "This would restore" : "With --force, this would restore"
    var lines = [
      "\(lead) \(database.quoted) from \(file.quoted), whose last action was "
        + "at \(report.backupTime.withoutFraction)."
    ]
    if let time = report.logTime {
      lines.append(
        "The audit logs reach to \(time.withoutFraction.printable), and are from "
          + "\(report.nodes.map(\.printable).joined(separator: ", ")).")
    }
    lines += list("Taken away again:", report.repeated)
    lines += list("Granted since the backup, and not repeated:", report.notRepeated)
    lines.append(
      "Voided: unused access keys \(voided.accessKeys), unlock keys \(voided.unlockKeys), sessions \(voided.sessions).")
    if let replaced { lines.append("The replaced registry is kept as \(replaced.printable).") }
    lines.append(isRestored ? "Start the gateway, and then make a new backup." : "Nothing was changed.")
    return lines.joined(separator: "\n")
  }

  private func list(_ heading: String, _ items: [RestoreReport.Item]) -> [String] {
    guard !items.isEmpty else { return [] }
    let rows = items.prefix(Self.listLimit).map { ("\($0.kind) \($0.subject.printable)", $0.detail.printable) }
    let rest = items.count > rows.count ? ["  and \(items.count - rows.count) more, which --json lists"] : []
    return [heading, Terminal.columns(rows)] + rest
  }
}
