import SallyportMetrics
import SallyportPolicy
package import SallyportWire

/// One server's responses, failures and TLS versions, as one worker has seen them.
package final class ServerHistory {
  package struct Summary: Sendable {
    package var rule: String?
    package var responses = 0
    package var failures = 0
    package var lastResponse: Instant?
    package var lastFailure: (termination: Termination, at: Instant)?
    /// The use of each TLS version, in the order of `TLSVersion.allCases`.
    package var versions: InlineArray<5, (count: Int, lastSeen: Instant)> = .init(
      repeating: (0, Instant(nanoseconds: 0)))

    package init() {}

    package var lastUse: Instant {
      max(lastResponse ?? Instant(nanoseconds: 0), lastFailure?.at ?? Instant(nanoseconds: 0))
    }

    package mutating func add(_ other: Summary) {
      if other.lastUse > lastUse { rule = other.rule }
      responses += other.responses
      failures += other.failures
      lastResponse = [lastResponse, other.lastResponse].compactMap(\.self).max()
      lastFailure = [lastFailure, other.lastFailure].compactMap(\.self).max { $0.at < $1.at }
      for rank in versions.indices {
        let mine = versions[rank]
        let theirs = other.versions[rank]
        versions[rank] = (mine.count + theirs.count, max(mine.lastSeen, theirs.lastSeen))
      }
    }
  }

  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  fileprivate(set) var summary = Summary()
  /// Whether `ServerHistories` still has it. A destination may hold on to one that has been evicted.
  fileprivate var isListed = true

  func recordResponse(at time: Instant) {
    summary.responses += 1
    summary.lastResponse = time
  }

  func record(_ failure: Termination) {
    summary.failures += 1
    summary.lastFailure = (failure, .now)
  }

  func record(_ version: TLSVersion, at time: Instant) {
    summary.versions[version.rank] = (summary.versions[version.rank].count + 1, time)
  }
}

/// The histories of the servers that one worker has recently been allowed to reach.
package final class ServerHistories {
  /// The most servers to remember. Under a wildcard rule, clients choose the names.
  private static let limit = 4096

  private var histories: [Endpoint: ServerHistory] = [:]

  package var summaries: [Endpoint: ServerHistory.Summary] { histories.mapValues(\.summary) }

  func history(of destination: Destination) -> ServerHistory {
    if let known = destination.history, known.isListed { return known }
    if histories.count >= Self.limit { forgetOlderHalf() }
    let server = destination.target.origin.server
    let history = histories[server] ?? ServerHistory()
    histories[server] = history
    destination.history = history
    history.summary.rule = destination.counter?.rule
    return history
  }

  private func forgetOlderHalf() {
    let oldestFirst = histories.sorted { $0.value.summary.lastUse < $1.value.summary.lastUse }
    for (server, history) in oldestFirst.prefix(Self.limit / 2) {
      histories[server] = nil
      history.isListed = false
    }
  }
}
