package import SallyportWire

/// The record of one request, tunnel, push or UDP flow, modelled on Apple's URLSessionTaskMetrics.
package struct TaskMetrics: Sendable {
  package enum Kind: String, CaseIterable, Sendable {
    case request, tunnel, push, udp
  }

  package private(set) var id: TaskID
  package private(set) var kind: Kind
  package var outcome: Outcome = .ok
  /// The cause of a failure, if the outcome alone doesn't explain it.
  package var cause: String?
  package var user: String?
  /// The groups that the rules were checked against.
  package var groups: [String]?
  /// The groups that came with the certificate, and so hold under any configuration. Nil for a token.
  package var certificateGroups: [String]?
  package var device: String?
  package var app: String?
  package var clientAddress: IPAddress?
  package var clientProtocol: HTTPProtocol?
  package var rule: String?
  /// Whether the task passed only because its rule is not enforced.
  package var wouldDeny = false
  /// Whether the client marked the request as a probe, as `diagnose` does when it tries every TLS version.
  package var isProbe = false
  /// Whether it is a tunnel that the gateway has read. Its requests have records of their own.
  package var isTerminated = false
  /// The terminated tunnel that carried it.
  package var tunnelID: TaskID?
  /// Whether it came from a visitor to a published server, and not through the proxy.
  package var isPublished = false
  /// The datagrams of a UDP flow. They mean nothing for other kinds.
  package var datagrams = DatagramCounts()
  package var traceID: TraceID?
  package var redirectCount = 0
  package var request = RequestSummary()
  package private(set) var start: Instant
  package var end: Instant
  /// The nanoseconds from the monotonic clock to the wall clock. One offset serves all of a record's dates, so that
  /// setting the system's clock can't reorder them.
  package private(set) var wallClockOffset: Int
  /// An entry for each attempt, in order.
  package var transactionMetrics: [TransactionMetrics] = []

  package init(id: TaskID, kind: Kind, start: Instant, wallClockOffset: Int) {
    self.id = id
    self.kind = kind
    self.start = start
    self.end = start
    self.wallClockOffset = wallClockOffset
  }

  /// Resets the record for another task, and keeps its allocations.
  package mutating func reset(id: TaskID, kind: Kind, start: Instant, wallClockOffset: Int) {
    self.id = id
    self.kind = kind
    self.start = start
    end = start
    self.wallClockOffset = wallClockOffset
    outcome = .ok
    cause = nil
    wouldDeny = false
    traceID = nil
    redirectCount = 0
    user = nil
    device = nil
    app = nil
    rule = nil
    clientAddress = nil
    clientProtocol = nil
    groups = nil
    certificateGroups = nil
    isProbe = false
    isTerminated = false
    tunnelID = nil
    isPublished = false
    datagrams = DatagramCounts()
    request.clear()
    transactionMetrics.removeAll(keepingCapacity: true)
  }

  /// Copies the client's identity and the rule from the request that caused this push.
  package mutating func inherit(from cause: borrowing TaskMetrics) {
    user = cause.user
    device = cause.device
    app = cause.app
    rule = cause.rule
    wouldDeny = cause.wouldDeny
    groups = cause.groups
    certificateGroups = cause.certificateGroups
    clientAddress = cause.clientAddress
    clientProtocol = cause.clientProtocol
    traceID = cause.traceID
    tunnelID = cause.tunnelID
    isPublished = cause.isPublished
  }
}
