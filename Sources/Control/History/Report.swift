import SallyportDeviceProtocol
import SallyportMetrics
import SallyportRegistry

/// What a report has one row for.
package enum ReportGrouping: String, CaseIterable, Sendable {
  /// A user, a server and an outcome.
  case access
  /// The same, for each device.
  case device
  case server, day, app, version, os

  /// The name of the list of rows in the answer.
  package var listName: String {
    switch self {
    case .access, .device: "access"
    case .server: "servers"
    case .day: "days"
    case .app: "apps"
    case .version: "versions"
    case .os: "systems"
    }
  }

  /// Whether it is about the software in use, which counts only what reached a server.
  package var isOfSoftware: Bool { [.app, .version, .os].contains(self) }
}

/// One row of a report. It has only the fields that its grouping gives a meaning. Durations are in seconds.
package struct ReportRow: Codable, Sendable {
  package struct Failure: Codable, Sendable {
    package let outcome: String
    package let time: String
  }

  package var day: String?
  package var user: String?
  package var device: String?
  package var app: String?
  package var version: String?
  package var os: String?
  package var server: String?
  package var outcome: String?
  package var result: String?
  /// The numbers of different users and devices.
  package var users: Int?
  package var devices: Int?
  package let count: Int
  package var refused: Int?
  package var failed: Int?
  package let slow: Int
  package let bytesSent: Int
  package let bytesReceived: Int
  /// How long a request waited for its first byte.
  package let meanWait: Double?
  /// How long a tunnel took to open.
  package let meanConnect: Double?
  package let first: String
  package let last: String
  package var lastFailure: Failure?
}

/// Sums the history's series into the rows of a report.
struct ReportBuilder {
  /// The most rows of one report, which bounds its memory.
  static let rowLimit = 250_000

  /// The fields by which rows differ. The others are empty.
  private struct Key: Hashable {
    var day = 0
    var user = ""
    var server = ""
    var device = ""
    var app = ""
    /// The outcome, the version or the operating system.
    var detail = ""

    /// A text that sorts as the fields do, and much faster.
    var sortText: String { "\(day)\0\(user)\0\(server)\0\(device)\0\(app)\0\(detail)" }
  }

  private struct Sum {
    var usage: DatedUsage
    let result: AccessResult
    var reached = 0
    var refused = 0
    var failed = 0
    var lastFailure: (outcome: String, time: Int)?
    var users: Set<String> = []
    var devices: Set<String> = []
  }

  private let grouping: ReportGrouping
  private var sums: [Key: Sum] = [:]
  private(set) var isTooLong = false

  init(by grouping: ReportGrouping) {
    self.grouping = grouping
  }

  /// The rows, in the order of their names or days.
  var rows: some Sequence<ReportRow> {
    let order = sums.indices.map { (text: sums.keys[$0].sortText, index: $0) }.sorted { $0.text < $1.text }
    return order.lazy.map { row(sums.keys[$0.index], sums.values[$0.index]) }
  }

  mutating func add(_ series: HistorySeries, _ usage: DatedUsage) {
    let result = series.result
    guard result == .reached || !grouping.isOfSoftware else { return }
    let key = key(of: series, on: usage.day)
    guard sums.count < Self.rowLimit || sums[key] != nil else {
      isTooLong = true
      return
    }
    let empty = Sum(usage: DatedUsage(Usage(), first: usage.first, last: usage.last), result: result)
    Self.add(series, usage, countingPeople: grouping.isOfSoftware, to: &sums[key, default: empty])
  }

  private static func add(_ series: HistorySeries, _ usage: DatedUsage, countingPeople: Bool, to sum: inout Sum) {
    sum.usage.add(usage)
    switch series.result {
    case .reached: sum.reached += usage.usage.count
    case .refused: sum.refused += usage.usage.count
    case .failed:
      sum.failed += usage.usage.count
      if usage.last > sum.lastFailure?.time ?? 0 { sum.lastFailure = (series.outcome, usage.last) }
    case .abandoned: break
    }
    guard countingPeople else { return }
    sum.users.insert(series.userID.isEmpty ? series.user : series.userID)
    if !series.device.isEmpty { sum.devices.insert(series.device) }
  }

  private func key(of series: HistorySeries, on day: Int) -> Key {
    switch grouping {
    case .access: Key(user: series.user, server: series.server.description, detail: series.outcome)
    case .device:
      Key(
        user: series.user, server: series.server.description, device: series.device, app: series.app,
        detail: series.outcome)
    case .server: Key(server: series.server.description)
    case .day: Key(day: day)
    case .app: Key(app: series.app)
    case .version: Key(app: series.app, detail: series.appVersion)
    case .os: Key(detail: series.os)
    }
  }

  private func row(_ key: Key, _ sum: Sum) -> ReportRow {
    func given(_ text: String) -> String? { text.isEmpty ? nil : text }
    func mean(of microseconds: Int, over count: Int) -> Double? {
      count > 0 ? Double(microseconds / count) / 1e6 : nil
    }
    let usage = sum.usage.usage
    var row = ReportRow(
      user: given(key.user), device: given(key.device), app: given(key.app), server: given(key.server),
      count: usage.count, slow: usage.slow, bytesSent: usage.bytesSent, bytesReceived: usage.bytesReceived,
      meanWait: mean(of: usage.requestWait, over: usage.requests),
      meanConnect: mean(of: usage.tunnelWait, over: sum.reached - usage.requests),
      first: Timestamp(unixTime: sum.usage.first).text, last: Timestamp(unixTime: sum.usage.last).text)
    switch grouping {
    case .access, .device:
      row.outcome = key.detail
      row.result = sum.result.rawValue
    case .server, .day:
      row.day = grouping == .day ? dateText(ofDay: key.day) : nil
      row.refused = sum.refused
      row.failed = sum.failed + usage.brokenOff
      row.lastFailure = sum.lastFailure.map { .init(outcome: $0.outcome, time: Timestamp(unixTime: $0.time).text) }
    case .app, .version, .os:
      row.version = grouping == .version ? given(key.detail) : nil
      row.os = grouping == .os ? given(key.detail) : nil
      row.users = sum.users.count
      row.devices = sum.devices.count
    }
    return row
  }
}

/// Writes a day that is counted from 1970 as a date, such as 2030-12-31.
func dateText(ofDay day: Int) -> String {
  String(Timestamp(unixTime: day * 86400).text.prefix(10))
}
