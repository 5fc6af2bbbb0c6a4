extension Command {
  static let audit = Command(
    name: "audit", summary: "List administrative actions, newest first",
    options: [.actor, .subject, .limit, .config, .json, .csv] + Option.adminAPI,
    example: "sallyport audit --subject erin",
    run: runAudit)
}

extension Option {
  fileprivate static let actor = Option(flag: "--actor", valueName: "NAME", help: "Only what this name did")
  fileprivate static let subject = Option(
    flag: "--subject", valueName: "SUBJECT",
    help: "Only what was done to this device or key, or to this user and theirs")
  fileprivate static let limit = Option(flag: "--limit", valueName: "COUNT", help: "How many (default: 100)")
}

private func runAudit(_ arguments: Arguments) throws(CommandFailure) {
  guard let limit = Int(arguments.value(of: .limit) ?? "100"), limit > 0 else {
    throw arguments.usageError("--limit takes a whole number above 0")
  }
  let wantsCSV = try arguments.wantsCSV()
  let query: AdminClient.Query = [("actor", arguments.value(of: .actor)), ("subject", arguments.value(of: .subject))]
  let entries: [ListedAuditEntry] = try AdminClient(arguments).list("entries", at: "audit", query: query, atMost: limit)
  guard wantsCSV else { return try Terminal.print(entries, named: "entries", for: arguments) }
  let rows = entries.map { [$0.id, $0.time.withoutFraction, $0.actor, $0.action, $0.subject ?? "", $0.detail ?? ""] }
  let headings = ["id", "time", "actor", "action", "subject", "detail"]
  try Terminal.print(([headings] + rows).map(CSV.line).joined(separator: "\n"))
  if entries.count == limit, !arguments.has(.limit) {
    Terminal.note("These are the newest \(limit); --limit gives more.")
  }
}
