import SallyportMetrics

/// Counts the series that each user has on one day. Clients choose the names that they ask for, so without a limit they
/// could fill the registry.
///
/// Each `AccessResult` has its own count, so that refused names never crowd out what was reached.
struct DailySeriesQuota {
  private struct Account: Hashable {
    let kind: HistorySeries.Kind
    let userKey: String
    let result: AccessResult

    init(of series: HistorySeries) {
      kind = series.kind
      userKey = series.userKey
      result = series.result
    }

    var limit: Int {
      switch (kind, result) {
      case (.access, .reached): 1000
      case (.access, _), (.software, _): 100
      case (.server, .reached): 10_000
      case (.server, _): 1000
      }
    }
  }

  private var counts: [Account: Int] = [:]

  /// Reads the counts that these series would be added to.
  init(for series: [HistorySeries], on day: Int, in database: any Database) throws(RegistryError) {
    for (kind, ofKind) in Dictionary(grouping: series, by: \.kind) {
      let rows = try database.query(
        """
        SELECT user_key, outcome, count(*) FROM history_series WHERE kind = ? AND last_day = ? AND user_key IN (?...)
        GROUP BY user_key, outcome
        """, [SQLParameter(kind.rawValue), SQLParameter(day)], keys: ofKind.map(\.userKey)
      ) { row in
        var like = HistorySeries(kind)
        like.user = row.text(0)
        like.outcome = row.text(1)
        return (Account(of: like), row.integer(2))
      }
      for (account, count) in rows { counts[account, default: 0] += count }
    }
  }

  /// Counts one more series, or returns false if there is no room for it.
  mutating func admit(_ series: HistorySeries) -> Bool {
    let account = Account(of: series)
    guard counts[account, default: 0] < account.limit else { return false }
    counts[account, default: 0] += 1
    return true
  }
}
