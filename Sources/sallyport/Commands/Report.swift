import SallyportControl
import SallyportWire

extension Command {
  static let report = Command(
    name: "report", summary: "List who reached or was refused which server, or the use of each app and system",
    options: [.server, .reportedUser, .outcome, .since, .until, .by, .config, .json, .csv] + Option.adminAPI,
    example: "sallyport report --server payroll.corp.example --since 30d", run: runReport)
}

extension Option {
  fileprivate static let server = Option(flag: "--server", valueName: "HOST", help: "Only this host, or HOST:PORT")
  fileprivate static let reportedUser = Option(flag: "--user", valueName: "NAME", help: "Only this user")
  fileprivate static let outcome = Option(
    flag: "--outcome", valueName: "OUTCOME", help: "Only reached, refused, failed, abandoned, or an outcome by name")
  fileprivate static let since = Option(
    flag: "--since", valueName: "DAY", help: "The first day in UTC, as in 2030-12-01 or 7d (default: 30d)")
  fileprivate static let until = Option(flag: "--until", valueName: "DAY", help: "The last day (default: today)")
  fileprivate static let by = Option(
    flag: "--by", valueName: "WHAT",
    help: "A row for each: access (the default), device, server, day, app, version or os")
}

private struct ReportAnswer: Decodable {
  let since: String
  let until: String
  let rows: [ReportRow]

  init(from decoder: any Decoder) throws {
    let fields = try decoder.container(keyedBy: PageKey.self)
    since = try fields.decode(String.self, forKey: PageKey(stringValue: "since"))
    until = try fields.decode(String.self, forKey: PageKey(stringValue: "until"))
    let list = ReportGrouping.allCases.map { PageKey(stringValue: $0.listName) }.first(where: fields.contains)
    rows = try fields.decode([ReportRow].self, forKey: list ?? PageKey(stringValue: "access"))
  }
}

private func runReport(_ arguments: Arguments) throws(CommandFailure) {
  let wantsCSV = try arguments.wantsCSV()
  guard let grouping = ReportGrouping(rawValue: arguments.value(of: .by) ?? "access") else {
    throw arguments.usageError("--by takes one of \(ReportGrouping.allCases.map(\.rawValue).joined(separator: ", "))")
  }
  let filters: [Option] = [.server, .reportedUser, .outcome, .since, .until, .by]
  // The API takes an empty value as none, and a script's unset variable must not widen the report.
  if let empty = filters.first(where: { arguments.value(of: $0) == "" }) {
    throw arguments.usageError("\(empty.flag) needs a value")
  }
  let client = try AdminClient(arguments)
  let json = try client.json(
    of: .get, "report", query: filters.map { (String($0.flag.dropFirst(2)), arguments.value(of: $0)) })
  if arguments.has(.json) { return try Terminal.print(encodedJSON: json.dropLast()) }

  let answer: ReportAnswer
  do { answer = try client.decode(json) } catch { throw error.failure }
  let columns = ReportColumn.all(by: grouping)
  if wantsCSV {
    let rows = [columns.map(\.name)] + answer.rows.map { row in columns.map { $0.exact(row) ?? "" } }
    return try Terminal.print(rows.map(CSV.line).joined(separator: "\n"))
  }
  let shown = columns.filter { $0.heading != nil }
  let rows = answer.rows.map { row in shown.map { ($0.readable ?? $0.exact)(row) } }
  Terminal.note("From \(answer.since) to \(answer.until), in UTC.")
  try Terminal.print(table: rows, headings: shown.compactMap(\.heading))
}
