import SallyportMetrics
import SallyportPolicy
package import SallyportWire

/// How one server has behaved towards one worker.
package final class ServerHistory {
  package struct Summary: Sendable {
    package var rule: String?
    package var answers = 0
    package var failures = 0
    package var lastAnswer: Instant?
    package var lastFailure: (termination: Termination, at: Instant)?
    /// In the order of `TLSVersion.allCases`.
    package var versions: InlineArray<5, (count: Int, lastSeen: Instant)> = .init(
      repeating: (0, Instant(nanoseconds: 0)))

    package init() {}

    package var lastUse: Instant {
      max(lastAnswer ?? Instant(nanoseconds: 0), lastFailure?.at ?? Instant(nanoseconds: 0))
    }

    package mutating func add(_ other: Summary) {
      if other.lastUse > lastUse { rule = other.rule }
      answers = answers + other.answers
      failures = failures + other.failures
      lastAnswer = [lastAnswer, other.lastAnswer].compactMap(\.self).max()
      lastFailure = [lastFailure, other.lastFailure].compactMap(\.self).max { $0.at < $1.at }
      for rank in versions.indices {
        let mine = versions[rank]
        let theirs = other.versions[rank]
        versions[rank] = (mine.count + theirs.count, max(mine.lastSeen, theirs.lastSeen))
      }
    }
  }

  @exclusivity(unchecked) fileprivate(set) var summary = Summary()
  fileprivate var isListed = true

  func noteAnswer(at time: Instant) {
    summary.answers += 1
    summary.lastAnswer = time
  }

  func note(_ failure: Termination) {
    summary.failures += 1
    summary.lastFailure = (failure, .now)
  }

  func note(_ version: TLSVersion, at time: Instant) {
    summary.versions[version.rank] = (summary.versions[version.rank].count + 1, time)
  }
}

/// The servers that one worker has lately been let through to.
package final class ServerHistories {
  /// Under a wildcard, clients choose the names.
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
    for (server, history) in histories.sorted(by: { $0.value.summary.lastUse < $1.value.summary.lastUse })
      .prefix(Self.limit / 2)
    {
      histories[server] = nil
      history.isListed = false
    }
  }
}
