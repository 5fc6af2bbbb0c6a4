import FoundationEssentials
import SallyportClient
import SallyportConfiguration

/// A task's phases as bars on one time line, with the gateway's own figures beside the device's.
struct Waterfall {
  private static let width = 32

  private let metrics: SessionTaskMetrics

  init(_ metrics: SessionTaskMetrics) {
    self.metrics = metrics
  }

  var text: String {
    let lines = metrics.transactionMetrics.flatMap { [heading(of: $0)] + rows(of: $0) }
    return (lines + [row("total", metrics.taskInterval.duration)]).joined(separator: "\n")
  }

  private func heading(of entry: SessionTransactionMetrics) -> String {
    let source: String? =
      switch entry.resourceFetchType {
      case .localCache: "from the cache"
      case .serverPush: "pushed"
      case .unknown: nil
      case .networkLoad:
        entry.gatewayID.map { "forwarded, id \($0)" } ?? (entry.isProxyConnection ? "tunnelled" : "direct")
      }
    let size = entry.responseEndDate.map { _ in Self.text(bytes: entry.countOfResponseBodyBytesAfterDecoding) }
    let facts = [
      entry.networkProtocolName, entry.negotiatedTLSProtocolVersion, size, entry.isReusedConnection ? "reused" : nil,
      source,
    ]
    .compactMap(\.self).joined(separator: ", ")
    return
      ("\(entry.method) \(entry.url)  \(entry.status.map(String.init) ?? "-")" + (facts.isEmpty ? "" : "  (\(facts))"))
      .printable
  }

  private func rows(of entry: SessionTransactionMetrics) -> [String] {
    // A tunnel on a connection that is there already has a lookup of no length, since the gateway resolves its name.
    let hasLookup = entry.domainLookupStartDate != entry.domainLookupEndDate
    let phases: [(name: String, start: Date?, end: Date?)] = [
      ("dns", hasLookup ? entry.domainLookupStartDate : nil, entry.domainLookupEndDate),
      ("connect", entry.connectStartDate, entry.secureConnectionStartDate ?? entry.connectEndDate),
      ("tls", entry.secureConnectionStartDate, entry.secureConnectionEndDate),
      ("request", entry.requestStartDate, entry.requestEndDate),
      ("wait", entry.requestEndDate, entry.responseStartDate),
      ("response", entry.responseStartDate, entry.responseEndDate),
    ]
    let ownEnd =
      metrics.transactionMetrics.first { $0.fetchStartDate > entry.fetchStartDate }?.fetchStartDate
      ?? metrics.taskInterval.end
    return phases.compactMap { name, start, end in
      let gateway = entry.gatewayTimings[name].map { "  gateway \(Self.text(seconds: $0))" } ?? ""
      // A phase without an end is the one in which the attempt ended.
      guard let start, case let end = end ?? ownEnd, start <= end else {
        return gateway.isEmpty ? nil : "\(row(name, nil))  \(bar(nil))\(gateway)"
      }
      return "\(row(name, end.timeIntervalSince(start)))  \(bar(start...end))\(gateway)"
    }
  }

  private func row(_ name: String, _ seconds: Double?) -> String {
    let figure = seconds.map(Self.text(seconds:)) ?? "-"
    return "  \(name)\(String(repeating: " ", count: max(1, 19 - name.count - figure.count)))\(figure)"
  }

  private func bar(_ span: ClosedRange<Date>?) -> String {
    func column(_ date: Date) -> Int {
      let share = date.timeIntervalSince(metrics.taskInterval.start) / max(metrics.taskInterval.duration, 1e-6)
      return min(max(0, Int(share * Double(Self.width))), Self.width - 1)
    }
    let filled = span.map { column($0.lowerBound)...column($0.upperBound) }
    return "|" + (0..<Self.width).map { filled?.contains($0) == true ? "█" : " " }.joined() + "|"
  }

  static func text(seconds: Double) -> String {
    seconds < 1 ? "\((seconds * 10000).rounded() / 10) ms" : "\((seconds * 100).rounded() / 100) s"
  }

  static func text(bytes: Int) -> String {
    guard let (shift, unit) = [(30, "GiB"), (20, "MiB"), (10, "KiB")].first(where: { bytes >= 1 << $0.0 }) else {
      return "\(bytes) B"
    }
    return "\((Double(bytes) / Double(1 << shift) * 10).rounded() / 10) \(unit)"
  }
}
