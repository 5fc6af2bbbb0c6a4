import SallyportTransport
import SallyportWire

/// A TLS handshake whose client has sent something, and that waits for the `HandshakeQueue`.
protocol HandshakeStep: AnyObject {
  /// Gives TLS all that has arrived.
  func step()
}

/// Decides when one worker does the steps of its TLS handshakes, each of which costs as much as dozens of requests.
///
/// Open connections come first: each turn of the loop does one step, or more for half as long as its other work took.
/// Then come handshakes that have begun, and then fresh ones, whose addresses take turns.
final class HandshakeQueue: @unchecked Sendable {
  /// The wait beyond which fresh handshakes are served newest first. In a queue that long, the oldest is about to give
  /// up, and would do so after the work was spent.
  private static let longestWaitInOrder: Interval = .seconds(1)

  /// A handshake's place in one of the two queues.
  struct Place {
    fileprivate let queue: FairQueue<IPRange, any HandshakeStep>
    fileprivate let place: FairQueue<IPRange, any HandshakeStep>.Place

    func leave() {
      queue.remove(at: place)
    }
  }

  private let loop: EventLoop
  private let begun = FairQueue<IPRange, any HandshakeStep>()
  private let fresh = FairQueue<IPRange, any HandshakeStep>()
  /// Since when the queue of fresh handshakes has not been empty.
  private var backlogSince: Instant = .never
  /// When the next run was scheduled, or nil if none is.
  private var scheduledAt: Instant?

  init(on loop: EventLoop) {
    self.loop = loop
  }

  var count: Int { begun.count + fresh.count }

  func freshCount(from host: IPRange) -> Int {
    fresh.count(of: host)
  }

  func append(_ input: any HandshakeStep, from host: IPRange, hasPriority: Bool) -> Place {
    if fresh.isEmpty { backlogSince = .now }
    let queue = hasPriority ? begun : fresh
    defer { schedule() }
    return Place(queue: queue, place: queue.append(input, of: host))
  }

  private func schedule() {
    guard scheduledAt == nil, count > 0 else { return }
    scheduledAt = .now
    loop.post { self.run() }
  }

  private func run() {
    let start = Instant.now
    let otherWork = start - (scheduledAt ?? start)
    let deadline = start + Interval(nanoseconds: otherWork.nanoseconds / 2)
    let isBacklogged = backlogSince + Self.longestWaitInOrder < start
    while let next = begun.popFirst() ?? (isBacklogged ? fresh.popLast() : fresh.popFirst()) {
      next.step()
      guard .now < deadline else { break }
    }
    scheduledAt = nil
    schedule()
  }
}
