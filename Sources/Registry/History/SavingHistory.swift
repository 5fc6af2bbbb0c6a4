package import SallyportMetrics

/// Usage to be added to one series, on one day.
package struct HistoryAddition: Sendable {
  var series: HistorySeries
  /// The rule under which it is kept if its user has too many series that day.
  let rule: String?
  let usage: DatedUsage

  package init(_ usage: DatedUsage, to series: HistorySeries, rule: String?) {
    self.series = series
    self.rule = rule
    self.usage = usage
  }
}

extension Registry {
  /// The key of the PostgreSQL advisory lock that the history's writers take. It spells "Sprthist".
  private static let historyLock = 0x5370_7274_6869_7374

  /// Adds to the history, in one transaction. It decides nobody's access, so no cache is told of it.
  /// - Returns: False, with nothing saved, if another node is writing the history.
  package func saveHistory(_ additions: [HistoryAddition], incidents: [Incident]) throws -> Bool {
    try writeHistory {
      for (day, ofDay) in Dictionary(grouping: additions, by: \.usage.day).sorted(by: { $0.key < $1.key }) {
        var batch = HistoryBatch(database: database, day: day)
        try batch.save(ofDay)
      }
      try save(incidents)
    }
  }

  /// Runs a transaction on the history, unless another node has one open. Waiting for that would hold up this node's
  /// other writes.
  func writeHistory(priority: WritePriority = .ordinary, _ body: () throws -> Void) throws -> Bool {
    try database.transaction(.writingChannels, priority: priority) {
      if isShared, try database.number("SELECT pg_try_advisory_xact_lock(\(Self.historyLock))::int") == 0 {
        return false
      }
      try body()
      return true
    }
  }
}

/// The additions of one day, on their way into the tables.
private struct HistoryBatch {
  private struct StoredSeries {
    let number: Int
    let lastDay: Int
    /// The time of the first activity on that day.
    var lastDayStart: Int
    var totals: RunningTotals
  }

  private static let dayColumns = "series, day, first_time, \(RunningTotals.columns)"

  let database: any Database
  let day: Int
  private var stored: [HistorySeries: StoredSeries] = [:]

  init(database: any Database, day: Int) {
    self.database = database
    self.day = day
  }

  mutating func save(_ additions: [HistoryAddition]) throws(RegistryError) {
    try load(Set(additions.map(\.series)))
    let sums = try sumsWithinLimits(of: additions)
    try load(sums.keys.filter { stored[$0] == nil })
    try create(sums.keys.filter { stored[$0] == nil })

    var newDays: [[SQLParameter]] = []
    var advanced: [Int] = []
    var totals: [[SQLParameter]] = []
    for (series, usage) in sums {
      guard var row = stored[series] else { continue }
      if row.lastDay < day {
        newDays.append(dayRow(of: row.number, first: usage.first, before: row.totals))
        advanced.append(row.number)
        row.lastDayStart = usage.first
      } else if usage.first < row.lastDayStart {
        try addLate(usage, to: row.number)
        if row.lastDay == day { row.lastDayStart = usage.first }
      }
      row.totals.add(usage)
      totals.append([SQLParameter(row.number), SQLParameter(row.lastDayStart)] + row.totals.values)
    }
    try database.insert("INSERT INTO history_days (\(Self.dayColumns)) VALUES ?...", rows: newDays)
    try database.insert(
      "UPDATE history_series SET last_day = day FROM (SELECT column1 AS series, column2 AS day FROM (VALUES ?...) AS v)"
        + " AS advanced WHERE number = series", rows: advanced.map { [SQLParameter($0), SQLParameter(day)] })
    try database.upsert(
      into: "history_totals", columns: "series, last_day_start, \(RunningTotals.columns)", rows: totals)
  }

  /// Sums the additions by series. Those beyond their user's `DailySeriesQuota` go to the series of their rule.
  private func sumsWithinLimits(of additions: [HistoryAddition]) throws(RegistryError) -> [HistorySeries: DatedUsage] {
    func isActive(_ series: HistorySeries) -> Bool { stored[series]?.lastDay == day }
    var quota = try DailySeriesQuota(for: additions.map(\.series).filter { !isActive($0) }, on: day, in: database)
    var sums: [HistorySeries: DatedUsage] = [:]
    for addition in additions {
      let series = addition.series
      let fits = isActive(series) || sums[series] != nil || quota.admit(series)
      sums.add(addition.usage, for: fits ? series : series.folded(underRule: addition.rule))
    }
    return sums
  }

  private mutating func load(_ wanted: some Sequence<HistorySeries>) throws(RegistryError) {
    let byDigest = Dictionary(wanted.map { ($0.digest, $0) }) { first, _ in first }
    let rows = try database.query(
      """
      SELECT hash, number, last_day, last_day_start, \(RunningTotals.columns)
      FROM history_series LEFT JOIN history_totals ON series = number WHERE hash IN (?...)
      """, keys: byDigest.keys
    ) { row in
      let series = StoredSeries(
        number: row.integer(1), lastDay: row.integer(2), lastDayStart: row.integer(3),
        totals: RunningTotals(row, from: 4))
      return (row.text(0), series)
    }
    for (digest, row) in rows {
      if let series = byDigest[digest] { stored[series] = row }
    }
  }

  /// Creates series, as last active before any day.
  private mutating func create(_ new: [HistorySeries]) throws(RegistryError) {
    try database.insert(
      "INSERT INTO history_series (hash, user_key, first_day, last_day, \(HistorySeries.columns)) VALUES ?...",
      rows: new.map {
        [SQLParameter($0.digest), SQLParameter($0.userKey), SQLParameter(day), SQLParameter(-1)] + $0.values
      })
    try load(new)
  }

  /// Adds usage from before the series' latest day began, as when another node has passed midnight first. All later
  /// days' totals grow by it.
  private func addLate(_ usage: DatedUsage, to number: Int) throws(RegistryError) {
    let key = [SQLParameter(number), SQLParameter(day)]
    let rows = try database.query(
      "SELECT day, first_time, \(RunningTotals.columns) FROM history_days WHERE series = ? AND day >= ? ORDER BY day",
      key
    ) { (day: $0.integer(0), first: $0.integer(1), before: RunningTotals($0, from: 2)) }
    guard let next = rows.first else { return }
    var changed = [dayRow(of: number, first: min(next.first, usage.first), before: next.before)]
    for var later in rows where later.day > day {
      later.before.add(usage)
      changed.append([number, later.day, later.first].map(SQLParameter.init) + later.before.values)
    }
    _ = try database.run("DELETE FROM history_days WHERE series = ? AND day >= ?", key) { _ in }
    try database.insert("INSERT INTO history_days (\(Self.dayColumns)) VALUES ?...", rows: changed)
    _ = try database.run("UPDATE history_series SET first_day = ?2 WHERE number = ?1 AND first_day > ?2", key) { _ in }
  }

  private func dayRow(of number: Int, first: Int, before: RunningTotals) -> [SQLParameter] {
    [number, day, first].map(SQLParameter.init) + before.values
  }
}
