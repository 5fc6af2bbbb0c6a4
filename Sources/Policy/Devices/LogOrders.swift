/// A time in which a device's log has an entry for every task. Both ends are in seconds since 1970.
package struct DetailPeriod: Codable, Equatable, Sendable {
  /// The seconds by which a period may start ahead of the clock, since it may have been set by another machine's.
  private static let clockTolerance = 3600.0

  package let start: Int
  package let end: Int

  package init(start: Int, end: Int) {
    self.start = start
    self.end = end
  }

  /// Returns when the period ends if it may last `longest` seconds, or nil if it doesn't hold at `now`. A clock that is
  /// far behind ends it too.
  package func end(lastingAtMost longest: Int, at now: Double) -> Double? {
    let end = min(Double(end), Double(start) + Double(longest))
    return now < end && now >= Double(start) - Self.clockTolerance ? end : nil
  }
}

/// What administrators have asked of one device's log.
package struct LogOrders: Equatable, Sendable {
  /// The id of the upload that the device is asked for, until it begins that.
  package let request: String?
  package let detail: DetailPeriod?

  package init(request: String? = nil, detail: DetailPeriod? = nil) {
    self.request = request
    self.detail = detail
  }
}
