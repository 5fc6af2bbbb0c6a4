package import SallyportMetrics

/// The servers that are wanted: one host, on one port or on all.
package struct ServerFilter: Sendable {
  let host: String
  let port: UInt16?
  /// The label of the rule that lists the host. What was kept under it for want of room may be the host's too.
  let rule: String?

  package init(host: String, port: UInt16?, rule: String?) {
    self.host = host
    self.port = port
    self.rule = rule
  }
}

/// The user who is wanted: a name in any letter case, and all earlier names of the registry's user who has it now.
package struct UserFilter: Sendable {
  private let name: String
  private let userID: String?

  package init(name: String, userID: String?) {
    self.name = name
    self.userID = userID
  }

  var key: SQLParameter { SQLParameter(name.historyKey) }
  var id: SQLParameter { SQLParameter(userID) }
}

/// Which part of the history is wanted.
package struct HistoryFilter: Sendable {
  package let kind: HistorySeries.Kind
  package let days: ClosedRange<Int>
  package var user: UserFilter?
  package var server: ServerFilter?

  package init(_ kind: HistorySeries.Kind, days: ClosedRange<Int>) {
    self.kind = kind
    self.days = days
  }
}

/// Reads the history over a connection of its own, so that a long report holds up none of the gateway's writes. Every
/// call blocks.
package struct HistoryReader {
  let database: any Database

  /// Connects to a registry that a gateway has opened already.
  package init(at location: RegistryLocation) throws(RegistryError) {
    switch location {
    case .file(let path):
      let file = try SQLite(path: path)
      try file.execute(script: "PRAGMA query_only = ON; PRAGMA cache_size = -16384")
      database = file
    case .postgres(let address): database = Postgres(at: address)
    }
  }

  /// Calls `each` with the usage of every series that was active within the filter's days.
  package func forEachSeries(
    in filter: HistoryFilter, _ each: (HistorySeries, DatedUsage) throws(RegistryError) -> Void
  ) throws(RegistryError) {
    // The first row within the days has the totals before them. The first row after them has the totals at their end,
    // and without such a row those are the totals up to now.
    let conditions = Self.conditions(for: filter)
    let sql = """
      SELECT \(HistorySeries.columns), opening.first_time, \(RunningTotals.columns(of: "opening")),
        \(RunningTotals.columns(of: "history_totals")), \(RunningTotals.columns(of: "closing"))
      FROM history_series CROSS JOIN history_days AS opening CROSS JOIN history_totals
      LEFT JOIN history_days AS closing ON closing.series = number AND closing.day =
        CASE WHEN last_day > ? THEN (SELECT min(day) FROM history_days WHERE series = number AND day > ?) END
      WHERE history_totals.series = number AND opening.series = number
      AND opening.day = (SELECT min(day) FROM history_days WHERE series = number AND day >= ?) AND \(conditions.sql)
      """
    let days = [filter.days.upperBound, filter.days.upperBound, filter.days.lowerBound].map(SQLParameter.init)
    let openingStart = HistorySeries.columnCount + 1
    let totalsStart = openingStart + RunningTotals.columnCount
    let closingStart = totalsStart + RunningTotals.columnCount
    _ = try database.run(sql, days + conditions.values) { row throws(RegistryError) in
      let first = row.integer(HistorySeries.columnCount)
      guard filter.days.contains(DatedUsage.day(of: first)) else { return }
      let end = RunningTotals(row, from: row.optionalInteger(closingStart) == nil ? totalsStart : closingStart)
      let usage = end.usage.since(RunningTotals(row, from: openingStart).usage)
      try each(HistorySeries(row), DatedUsage(usage, first: first, last: end.last))
    }
  }

  /// Calls `each` with the usage of every series on every one of the filter's days on which it was active.
  package func forEachDay(
    in filter: HistoryFilter, _ each: (HistorySeries, DatedUsage) throws(RegistryError) -> Void
  ) throws(RegistryError) {
    let conditions = Self.conditions(for: filter)
    let sql = """
      SELECT number, day, first_time, \(RunningTotals.columns(of: "history_days"))
      FROM history_series CROSS JOIN history_days WHERE series = number AND day >= ? AND \(conditions.sql)
      """
    do {
      try database.transaction(.reading) {
        var ends = try totals(matching: conditions)
        // Each day ends with the totals that the next begins with, so the rows are read backwards.
        _ = try database.run(
          sql + " ORDER BY number DESC, day DESC", [SQLParameter(filter.days.lowerBound)] + conditions.values
        ) { row throws(RegistryError) in
          guard let index = ends.index(forKey: row.integer(0)) else { return }
          let (series, end) = ends.values[index]
          let start = RunningTotals(row, from: 3)
          ends.values[index].totals = start
          guard filter.days.contains(row.integer(1)) else { return }
          try each(series, DatedUsage(end.usage.since(start.usage), first: row.integer(2), last: end.last))
        }
      }
    } catch {
      throw error as? RegistryError ?? .unusable(database.name, "\(error)")
    }
  }

  /// Returns the series and their totals up to now, by their numbers.
  private func totals(matching conditions: SQLConditions) throws(RegistryError)
    -> [Int: (series: HistorySeries, totals: RunningTotals)]
  {
    let rows = try database.query(
      """
      SELECT \(HistorySeries.columns), number, \(RunningTotals.columns) FROM history_series CROSS JOIN history_totals
      WHERE series = number AND \(conditions.sql)
      """, conditions.values
    ) { row in
      let totals = RunningTotals(row, from: HistorySeries.columnCount + 1)
      return (row.integer(HistorySeries.columnCount), (series: HistorySeries(row), totals: totals))
    }
    return Dictionary(rows) { first, _ in first }
  }

  private static func conditions(for filter: HistoryFilter) -> SQLConditions {
    var conditions = SQLConditions()
    let kind = SQLParameter(filter.kind.rawValue)
    if let user = filter.user {
      conditions.add(
        """
        number IN (SELECT number FROM history_series WHERE kind = ? AND user_key = ?
        UNION SELECT number FROM history_series WHERE kind = ? AND user_id = ?)
        """, kind, user.key, kind, user.id)
    } else {
      conditions.add("kind = ?", kind)
    }
    conditions.add("last_day >= ?", SQLParameter(filter.days.lowerBound))
    if let server = filter.server { conditions.add(server) }
    return conditions
  }
}

/// The conditions of a WHERE clause, with their parameters in order.
struct SQLConditions {
  private var conditions: [String] = []
  private(set) var values: [SQLParameter] = []

  var sql: String { conditions.isEmpty ? "1 = 1" : conditions.joined(separator: " AND ") }

  mutating func add(_ condition: String, _ parameters: SQLParameter...) {
    conditions.append(condition)
    values += parameters
  }

  mutating func add(_ server: ServerFilter) {
    let host = SQLParameter(server.host)
    add("host IN (?, ?) AND (host = ? OR port = '')", host, SQLParameter(server.rule ?? server.host), host)
    if let port = server.port { add("port IN ('', ?, ?)", SQLParameter("\(port)"), SQLParameter("\(port)/udp")) }
  }
}
