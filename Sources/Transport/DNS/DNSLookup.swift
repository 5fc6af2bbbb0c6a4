import SallyportWire

/// The A and AAAA queries for one name, with the completions that wait for them.
final class DNSLookup: TimerDelegate {
  typealias LookupResult = Result<Resolution, ResolutionFailure>

  /// How long one family's addresses wait for the other's. Intranets often can't route IPv6, so IPv4 gets longer.
  private static let delayForV6: Interval = .milliseconds(50)
  private static let delayForV4: Interval = .milliseconds(250)
  private static let negativeCacheLifetime: Interval = .seconds(2)

  var waiters: [(LookupResult) -> Void] = []

  private let loop: EventLoop
  private var answers: [DNSRecordType: DNSAnswer] = [:]
  private var timer = Timer()
  private var isComplete = false
  /// Called with what to cache and for how long: when the lookup completes, and again if a late answer adds to it.
  private let onResult: (DNSLookup, LookupResult, Interval) -> Void

  init(on loop: EventLoop, onResult: @escaping (DNSLookup, LookupResult, Interval) -> Void) {
    self.loop = loop
    self.onResult = onResult
  }

  func start(_ name: String, through servers: NameServers, timeout: Interval) {
    timer.set(after: timeout, for: self, on: loop)
    for type in [DNSRecordType.a, .aaaa] {
      servers.query(name, for: type) { self.receive($0, for: type) }
    }
  }

  func timerFired() {
    complete()
  }

  private func receive(_ answer: DNSAnswer, for type: DNSRecordType) {
    answers[type] = answer
    let hasBothAnswers = answers.count == 2
    guard case .addresses = answer else {
      if hasBothAnswers, !isComplete { complete() }
      return
    }
    if hasBothAnswers || isComplete { return complete() }
    timer.set(after: type == .a ? Self.delayForV6 : Self.delayForV4, for: self, on: loop)
  }

  private func complete() {
    isComplete = true
    timer.cancel(on: loop)
    let (result, lifetime) = Self.combine([answers[.aaaa], answers[.a]].map { $0 ?? .failure(.timedOut) })
    onResult(self, result, lifetime)
    let waiting = waiters
    waiters = []
    for waiter in waiting { waiter(result) }
  }

  /// Merges the answers. It alternates between the families (RFC 8305 §4), so that a broken one costs only one delay.
  private static func combine(_ answers: [DNSAnswer]) -> (LookupResult, lifetime: Interval) {
    var families: [[IPAddress]] = []
    var lifetimes: [Interval] = []
    var source: Resolution.Source = .udp
    var failure = ResolutionFailure.notFound
    for answer in answers {
      switch answer {
      case .addresses(let addresses, let timeToLive, let cameOverTCP):
        families.append(addresses)
        lifetimes.append(timeToLive)
        if cameOverTCP { source = .tcp }
      case .failure(let cause):
        if cause != .notFound { failure = cause }
      }
    }
    guard let lifetime = lifetimes.min(), let longest = families.map(\.count).max() else {
      return (.failure(failure), failure == .notFound ? negativeCacheLifetime : .seconds(0))
    }
    let alternating = (0..<longest).flatMap { rank in families.compactMap { $0.dropFirst(rank).first } }
    return (.success(Resolution(addresses: alternating, source: source)), lifetime)
  }
}
