import SallyportCrypto
package import SallyportMetrics
import SallyportPolicy
import SallyportWire

// The history is kept as running totals, so that a report reads two rows of each series, however many days it covers.
//
// - `history_series` says what each series counts.
// - `history_totals` has each series' totals up to now.
// - `history_days` has a row for each day on which a series was active, with the totals from before that day.
//
// The usage between two days is the difference of their rows.

/// One thing whose usage the history follows from day to day. The fields that its kind does not use are empty.
package struct HistorySeries: Hashable, Sendable {
  package enum Kind: Int, Sendable {
    /// One user's tasks from one device to one server, with one outcome.
    case access
    /// All users' tasks to one server, with one outcome.
    case server
    /// What one device has reached with one version of its app and of its operating system.
    case software
  }

  static let columns = "kind, user_name, user_id, device, app, host, port, outcome, app_version, os"
  static let columnCount: Int32 = 10

  package var kind: Kind
  package var user = ""
  /// The id of the registry's user who had the name at the time, by which the series is found after a rename.
  package var userID = ""
  package var device = ""
  package var app = ""
  package var server = HistoryServer(host: "", port: "")
  /// The outcome's name, which a later release may have added.
  package var outcome = ""
  package var appVersion = ""
  package var os = ""

  package init(_ kind: Kind) {
    self.kind = kind
  }

  /// Reads `columns` from the start of a row.
  init(_ row: any ResultRow) {
    kind = Kind(rawValue: row.integer(0)) ?? .access
    user = row.text(1)
    userID = row.text(2)
    device = row.text(3)
    app = row.text(4)
    server = HistoryServer(host: row.text(5), port: row.text(6))
    outcome = row.text(7)
    appVersion = row.text(8)
    os = row.text(9)
  }

  package var result: AccessResult { Outcome(rawValue: outcome).map(AccessResult.init) ?? .failed }

  var userKey: String { user.historyKey }

  /// The values of `columns`.
  var values: [SQLParameter] { [SQLParameter(kind.rawValue)] + texts.map(SQLParameter.init) }

  /// A digest of all its fields, by which many series are looked up in one statement.
  var digest: String {
    let text = "\(kind.rawValue)" + texts.map { " \($0.utf8.count):\($0)" }.joined()
    return String(Digest(of: text.utf8Span.span).hex.prefix(32))
  }

  /// Returns the series that stands for this one and its like, once there are too many to keep apart.
  func folded(underRule rule: String?) -> HistorySeries {
    var folded = self
    if kind != .software { folded.server = HistoryServer(ofRule: rule) }
    folded.appVersion = ""
    folded.os = ""
    return folded
  }

  private var texts: [String] { [user, userID, device, app, server.host, server.port, outcome, appVersion, os] }
}

extension String {
  /// A user's name as the history's indexes have it: in lower case, and no longer than PostgreSQL can index.
  var historyKey: String { String(lowercased().unicodeScalars.prefix(400)) }
}

/// A series' totals up to some moment.
struct RunningTotals {
  static let columns =
    "last_time, count, requests, slow, broken_off, bytes_sent, bytes_received, request_wait, tunnel_wait"
  static let columnCount: Int32 = 9

  /// The time of the last activity before that moment, or 0 if there was none.
  var last = 0
  var usage = Usage()

  init() {}

  /// Reads `columns` from a row, in which they begin at `start`.
  init(_ row: any ResultRow, from start: Int32) {
    last = row.integer(start)
    usage.count = row.integer(start + 1)
    usage.requests = row.integer(start + 2)
    usage.slow = row.integer(start + 3)
    usage.brokenOff = row.integer(start + 4)
    usage.bytesSent = row.integer(start + 5)
    usage.bytesReceived = row.integer(start + 6)
    usage.requestWait = row.integer(start + 7)
    usage.tunnelWait = row.integer(start + 8)
  }

  /// The values of `columns`.
  var values: [SQLParameter] {
    [
      last, usage.count, usage.requests, usage.slow, usage.brokenOff, usage.bytesSent, usage.bytesReceived,
      usage.requestWait, usage.tunnelWait,
    ].map(SQLParameter.init)
  }

  /// Returns `columns`, each with the name of its table.
  static func columns(of table: String) -> String {
    "\(table)." + columns.replacing(", ", with: ", \(table).")
  }

  mutating func add(_ added: DatedUsage) {
    last = max(last, added.last)
    usage.add(added.usage)
  }
}
