extension Registry {
  private static let seriesPerExpiry = 200
  private static let incidentsPerExpiry = 1000
  /// The most incidents that are kept, of all users together.
  private static let incidentLimit = 100_000

  /// Removes one batch of what is too old or too much, and returns whether there may be more.
  /// - Parameters:
  ///   - day: The first day whose usage is kept.
  ///   - time: The time from which incidents are kept, in seconds since 1970.
  package func expireHistory(before day: Int, incidentsBefore time: Int) throws -> Bool {
    let series = try database.query(
      "SELECT number FROM history_series WHERE first_day < ? ORDER BY first_day LIMIT \(Self.seriesPerExpiry)",
      [SQLParameter(day)]
    ) { $0.integer(0) }
    let lastInExcess = try database.number(
      "SELECT time FROM incidents ORDER BY time DESC LIMIT 1 OFFSET \(Self.incidentLimit)")
    let incidents = try database.query(
      "SELECT number FROM incidents WHERE time < ? ORDER BY time LIMIT \(Self.incidentsPerExpiry)",
      [SQLParameter(max(time, lastInExcess))]
    ) { $0.integer(0) }
    guard !series.isEmpty || !incidents.isEmpty else { return false }

    // Removing needs room too, and on a full disk it is what makes some.
    _ = try writeHistory(priority: .freeingRoom) {
      for number in series { try expire(series: number, before: day) }
      try removeIncidents(incidents)
    }
    return true
  }

  private func expire(series: Int, before day: Int) throws(RegistryError) {
    let number = SQLParameter(series)
    try database.execute("DELETE FROM history_days WHERE series = ? AND day < ?", number, SQLParameter(day))
    let firstDay = try database.query("SELECT min(day) FROM history_days WHERE series = ?", [number]) {
      $0.optionalInteger(0)
    }
    if let firstDay = firstDay.first ?? nil {
      try database.execute("UPDATE history_series SET first_day = ? WHERE number = ?", SQLParameter(firstDay), number)
    } else {
      try database.execute("DELETE FROM history_totals WHERE series = ?", number)
      try database.execute("DELETE FROM history_series WHERE number = ?", number)
    }
  }
}
