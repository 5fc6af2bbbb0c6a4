import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// How one server has behaved towards one worker.
final class ServerHistory {
  struct Summary: Sendable {
    var rule: String?
    var answers = 0
    var failures = 0
    var lastAnswer: Instant?
    var lastFailure: (ending: Termination, at: Instant)?
    /// In the order of `TLSVersion.allCases`.
    var versions: InlineArray<5, (count: Int, lastSeen: Instant)> = .init(repeating: (0, Instant(nanoseconds: 0)))

    var lastUse: Instant { max(lastAnswer ?? Instant(nanoseconds: 0), lastFailure?.at ?? Instant(nanoseconds: 0)) }

    mutating func add(_ other: Summary) {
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
final class ServerHistories {
  /// Under a wildcard, clients choose the names.
  private static let limit = 4096

  private var histories: [Endpoint: ServerHistory] = [:]

  var summaries: [Endpoint: ServerHistory.Summary] { histories.mapValues(\.summary) }

  func history(of destination: Destination) -> ServerHistory {
    if let known = destination.history, known.isListed { return known }
    if histories.count >= Self.limit { forgetOlderHalf() }
    let server = destination.origin.server
    let history = histories[server] ?? ServerHistory()
    histories[server] = history
    destination.history = history
    history.summary.rule = destination.tally?.rule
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
