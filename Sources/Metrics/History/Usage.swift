/// The sums that the history keeps of a set of tasks.
package struct Usage: Equatable, Sendable {
  /// The number of tasks.
  package var count = 0
  /// How many of them were requests that a server answered. Of tasks that reached one, the rest are tunnels and flows.
  package var requests = 0
  /// How many reached their server only after a wait of `Incident.slowWait` or more.
  package var slow = 0
  /// How many reached their server, and then ended in a failure of that server.
  package var brokenOff = 0
  package var bytesSent = 0
  package var bytesReceived = 0
  /// The microseconds that all requests waited for their first byte.
  package var requestWait = 0
  /// The microseconds that all tunnels and flows took to open.
  package var tunnelWait = 0

  package init() {}

  package mutating func add(_ other: Usage) {
    count &+= other.count
    requests &+= other.requests
    slow &+= other.slow
    brokenOff &+= other.brokenOff
    bytesSent &+= other.bytesSent
    bytesReceived &+= other.bytesReceived
    requestWait &+= other.requestWait
    tunnelWait &+= other.tunnelWait
  }

  /// Returns what has been added since a running total stood at `earlier`.
  package func since(_ earlier: Usage) -> Usage {
    var difference = self
    difference.count &-= earlier.count
    difference.requests &-= earlier.requests
    difference.slow &-= earlier.slow
    difference.brokenOff &-= earlier.brokenOff
    difference.bytesSent &-= earlier.bytesSent
    difference.bytesReceived &-= earlier.bytesReceived
    difference.requestWait &-= earlier.requestWait
    difference.tunnelWait &-= earlier.tunnelWait
    return difference
  }
}

/// Usage together with the times of its first and last activity, in seconds since 1970.
package struct DatedUsage: Equatable, Sendable {
  package private(set) var usage: Usage
  package private(set) var first: Int
  package private(set) var last: Int

  package init(_ usage: Usage, first: Int, last: Int) {
    self.usage = usage
    self.first = first
    self.last = last
  }

  package init(_ usage: Usage, at time: Int) {
    self.init(usage, first: time, last: time)
  }

  /// The day of the first activity.
  package var day: Int { Self.day(of: first) }

  /// Returns the number of a time's day in UTC, counted from 1970.
  package static func day(of unixTime: Int) -> Int {
    unixTime / 86400
  }

  package mutating func add(_ other: DatedUsage) {
    usage.add(other.usage)
    first = min(first, other.first)
    last = max(last, other.last)
  }
}

extension Dictionary where Value == DatedUsage {
  package mutating func add(_ usage: DatedUsage, for key: Key) {
    guard let index = index(forKey: key) else {
      self[key] = usage
      return
    }
    values[index].add(usage)
  }
}
