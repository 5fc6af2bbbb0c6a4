package import SallyportWire

/// The record of one request, tunnel or push, after Apple's URLSessionTaskMetrics.
package struct TaskMetrics: Sendable {
  package enum Kind: String, CaseIterable, Sendable {
    case request, tunnel, push
  }

  package let id: TaskID
  package let kind: Kind
  package var outcome: Outcome = .ok
  /// What went wrong, where the outcome alone doesn't say.
  package var cause: String?
  package var user: String?
  package var device: String?
  package var app: String?
  package var clientAddress: IPAddress?
  package var clientProtocol: HTTPProtocol?
  package var rule: String?
  package var wouldDeny: Bool = false
  package var redirectCount: Int = 0
  /// Nil for a request too malformed to have them.
  package var method: Method?
  package var url: String?
  package let start: Instant
  package var end: Instant
  /// One offset serves all of a record's dates, so that setting the system's clock can't reorder them.
  package let wallClockOffset: Int
  /// An entry for each attempt, in order.
  package var transactionMetrics: [TransactionMetrics] = []

  package init(id: TaskID, kind: Kind, start: Instant, wallClockOffset: Int) {
    self.id = id
    self.kind = kind
    self.start = start
    self.end = start
    self.wallClockOffset = wallClockOffset
  }

  /// The record of a push that this task caused: the same caller, under the same rule.
  package func push(id: TaskID, start: Instant) -> TaskMetrics {
    var push = TaskMetrics(id: id, kind: .push, start: start, wallClockOffset: wallClockOffset)
    (push.user, push.device, push.app, push.rule, push.wouldDeny) = (user, device, app, rule, wouldDeny)
    (push.clientAddress, push.clientProtocol) = (clientAddress, clientProtocol)
    return push
  }

  /// The start, in seconds since 1970.
  package var unixTime: Int { (start.nanoseconds + wallClockOffset) / 1_000_000_000 }
}
