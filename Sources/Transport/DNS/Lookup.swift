import SallyportWire

/// The A and AAAA queries for one name, and everybody who waits for them.
final class Lookup: TimerDelegate {
  typealias Outcome = Result<Resolution, ResolutionFailure>

  /// How long one family's addresses wait for the other's. Intranets often can't route IPv6, so IPv4 gets longer.
  private static let patienceForV6: Interval = .milliseconds(50)
  private static let patienceForV4: Interval = .milliseconds(250)
  private static let missingNameLifetime: Interval = .seconds(2)

  var waiters: [(Outcome) -> Void] = []

  private let loop: EventLoop
  private var answers: [DNSRecordType: DNSAnswer] = [:]
  private var timer = Timer()
  private var isSettled = false
  /// Told what to cache and for how long: when the lookup is settled, and again if a late answer adds to it.
  private let remember: (Lookup, Outcome, Interval) -> Void

  init(on loop: EventLoop, remember: @escaping (Lookup, Outcome, Interval) -> Void) {
    self.loop = loop
    self.remember = remember
  }

  func start(_ name: String, through servers: NameServers, timeout: Interval) {
    timer.set(after: timeout, for: self, on: loop)
    for type in [DNSRecordType.a, .aaaa] {
      servers.query(name, for: type) { self.receive($0, for: type) }
    }
  }

  func timerFired() {
    settle()
  }

  private func receive(_ answer: DNSAnswer, for type: DNSRecordType) {
    answers[type] = answer
    guard case .addresses = answer else { return answers.count == 2 && !isSettled ? settle() : () }
    if answers.count == 2 || isSettled { return settle() }
    timer.set(after: type == .a ? Self.patienceForV6 : Self.patienceForV4, for: self, on: loop)
  }

  private func settle() {
    isSettled = true
    timer.cancel(on: loop)
    let (outcome, lifetime) = Self.combine([answers[.aaaa], answers[.a]].map { $0 ?? .failure(.timedOut) })
    remember(self, outcome, lifetime)
    let waiting = waiters
    waiters = []
    for waiter in waiting { waiter(outcome) }
  }

  /// Alternates between the families (RFC 8305 §4), so that a broken one costs a single head start.
  private static func combine(_ answers: [DNSAnswer]) -> (Outcome, lifetime: Interval) {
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
      return (.failure(failure), failure == .notFound ? missingNameLifetime : .seconds(0))
    }
    let alternating = (0..<longest).flatMap { rank in families.compactMap { $0.dropFirst(rank).first } }
    return (.success(Resolution(addresses: alternating, source: source)), lifetime)
  }
}
