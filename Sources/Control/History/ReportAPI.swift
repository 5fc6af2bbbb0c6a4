import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `GET /api/v1/report`: who reached or was refused which server, over a range of days.
enum ReportAPI {
  private static let defaultDays = 30

  static func serve(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let groupings = "one of " + ReportGrouping.allCases.map(\.rawValue).joined(separator: ", ")
    let grouping = try request.parameter("by", groupings, parse: ReportGrouping.init) ?? .access
    let filter = try filter(of: request, by: grouping, in: gateway)
    let outcomes = try request.parameter(
      "outcome", "reached, refused, failed, abandoned or an outcome's name", parse: outcomes)
    try gateway.readHistory(respondingTo: request) { reader in
      var builder = ReportBuilder(by: grouping)
      func add(_ series: HistorySeries, _ usage: DatedUsage) {
        if outcomes?.contains(series.outcome) != false { builder.add(series, usage) }
      }
      try grouping == .day ? reader.forEachDay(in: filter, add) : reader.forEachSeries(in: filter, add)
      guard !builder.isTooLong else {
        throw LocalRequestError(
          400, "The report has over \(ReportBuilder.rowLimit) rows. Name a server, a user, an outcome or fewer days.")
      }
      return json(of: builder.rows, named: grouping.listName, over: filter.days)
    }
  }

  /// Encodes the answer row by row. `JSONEncoder` would hold a tree of all rows, which is larger than their text.
  private static func json(of rows: some Sequence<ReportRow>, named name: String, over days: ClosedRange<Int>)
    -> [UInt8]
  {
    let since = dateText(ofDay: days.lowerBound)
    let until = dateText(ofDay: days.upperBound)
    var json = Array(#"{"since":"\#(since)","until":"\#(until)","\#(name)":["#.utf8)
    for (index, row) in rows.enumerated() {
      if index > 0 { json.append(UInt8(ascii: ",")) }
      json += row.json
    }
    json += "]}".utf8
    return json
  }

  private static func filter(of request: LocalRequest, by grouping: ReportGrouping, in gateway: any RunningGateway)
    throws(LocalRequestError) -> HistoryFilter
  {
    let user = request.userFilter(in: gateway)
    let server = try request.serverFilter(under: gateway.snapshot.configuration.accessList)
    let kind: HistorySeries.Kind
    switch grouping {
    case .access, .device: kind = .access
    case .server, .day: kind = user == nil ? .server : .access
    case .app: kind = server == nil ? .software : .access
    case .version, .os:
      guard server == nil else { throw LocalRequestError(400, "The versions in use are not kept for each server.") }
      kind = .software
    }
    var filter = HistoryFilter(kind, days: try days(of: request))
    filter.user = user
    filter.server = server
    return filter
  }

  private static func days(of request: LocalRequest) throws(LocalRequestError) -> ClosedRange<Int> {
    let now = Instant.unixTime
    func day(_ name: String) throws(LocalRequestError) -> Int? {
      try request.parameter(name, "a date such as 2030-12-31, or a time back from now such as 30d") { text in
        (unixTime(inDate: text) ?? seconds(inDuration: text).map { now - $0 }).map { max(0, DatedUsage.day(of: $0)) }
      }
    }
    let last = try day("until") ?? DatedUsage.day(of: now)
    let first = try day("since") ?? max(0, last - defaultDays)
    guard first <= last else { throw LocalRequestError(400, "The report's first day is after its last.") }
    return first...last
  }

  private static func outcomes(named word: String) -> Set<String>? {
    let outcomes = Outcome.allCases.filter { $0.rawValue == word || AccessResult($0).rawValue == word }
    return outcomes.isEmpty ? nil : Set(outcomes.map(\.rawValue))
  }
}

extension LocalRequest {
  func userFilter(in gateway: any RunningGateway) -> UserFilter? {
    parameter("user").map { UserFilter(name: $0, userID: gateway.control.registryCache.user(named: $0)?.id) }
  }

  /// Reads the parameter `server`, which is a host with or without a port, or a URL.
  func serverFilter(under accessList: AccessList) throws(LocalRequestError) -> ServerFilter? {
    try parameter("server", "a host, with or without a port") { text in
      // A report writes a UDP port as `53/udp`, so that form is accepted too.
      guard let target = RequestTarget(text.hasSuffix("/udp") ? String(text.dropLast(4)) : text) else { return nil }
      let matched = accessList.match(target)
      let rule: String? =
        switch matched.match {
        case .open(let rule), .portClosed(let rule): rule.label
        case .denied, .unlisted: nil
        }
      // A URL stands for its server on every port, since a site's pages and its tunnels use different ones.
      let hasPort = Host(text) == nil && target.scheme == nil
      return ServerFilter(host: matched.server.host.description, port: hasPort ? matched.server.port : nil, rule: rule)
    }
  }
}
