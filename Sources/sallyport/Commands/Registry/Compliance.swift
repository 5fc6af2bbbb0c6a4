import SallyportPolicy

extension Command {
  static let compliance = Command(
    name: "compliance", summary: "List devices, with the compliance rules that each breaks",
    options: [.user, .app, .status, .config, .json, .csv] + Option.adminAPI,
    example: "sallyport compliance --status violating --csv", run: runCompliance)
}

extension Option {
  fileprivate static let user = Option(flag: "--user", valueName: "USER", help: "Only this user's")
  fileprivate static let app = Option(flag: "--app", valueName: "ID", help: "Only this app's")
  fileprivate static let status = Option(
    flag: "--status", valueName: "STATUS", help: "Only those that are violating, unknown, compliant or exempt")
}

/// A device as the compliance report shows it.
private struct ReportedDevice: Codable, TableRow {
  static let headings = ["ID", "USER", "APP", "SYSTEM", "LAST SEEN", "STATUS", "VIOLATIONS"]
  static let csvHeadings = [
    "id", "user", "name", "app", "libraryVersion", "osId", "osVersion", "lastSeen", "state", "status", "violations",
    "reasons",
  ]

  let id: String
  let user: String
  let name: String?
  let app: String
  let libraryVersion: String?
  let osId: String?
  let osVersion: String?
  let lastSeen: String?
  let state: String
  let status: String
  let violations: [RuleViolation]

  private var brokenRules: String { violations.map { "\($0.rule) (\($0.action.rawValue))" }.joined(separator: ", ") }

  var cells: [String?] {
    let system = [osId, osVersion].compactMap(\.self).joined(separator: " ")
    return [id, user, app, system, lastSeen?.withoutFraction, status, brokenRules]
  }

  var csvCells: [String] {
    let reasons = violations.map(\.reason).joined(separator: " ")
    let cells: [String?] = [
      id, user, name, app, libraryVersion, osId, osVersion, lastSeen?.withoutFraction, state, status, brokenRules,
      reasons,
    ]
    return cells.map { $0 ?? "" }
  }
}

private func runCompliance(_ arguments: Arguments) throws(CommandFailure) {
  let wantsCSV = try arguments.wantsCSV()
  let query: AdminClient.Query = [
    ("user", arguments.value(of: .user)), ("app", arguments.value(of: .app)), ("status", arguments.value(of: .status)),
  ]
  let devices: [ReportedDevice] = try AdminClient(arguments).list("devices", at: "compliance", query: query)
  guard wantsCSV else { return try Terminal.print(devices, named: "devices", for: arguments) }
  let rows = [ReportedDevice.csvHeadings] + devices.map(\.csvCells)
  try Terminal.print(rows.map(CSV.line).joined(separator: "\n"))
}
