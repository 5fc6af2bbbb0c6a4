package import SallyportWire

/// The record of one request, tunnel or push, after Apple's URLSessionTaskMetrics.
package struct TaskMetrics: Sendable {
  package enum Kind: String, CaseIterable, Sendable {
    case request, tunnel, push
  }

  package private(set) var id: TaskID
  package private(set) var kind: Kind
  package var outcome: Outcome = .ok
  /// What went wrong, where the outcome alone doesn't say.
  package var cause: String?
  package var user: String?
  /// Those that the rules were asked about.
  package var groups: [String]?
  /// The part of them that holds under any configuration; nil for a token.
  package var certificateGroups: [String]?
  package var device: String?
  package var app: String?
  package var clientAddress: IPAddress?
  package var clientProtocol: HTTPProtocol?
  package var rule: String?
  package var wouldDeny = false
  /// Whether its client says that it only tries the way, as `diagnose` does with every TLS version.
  package var isProbe = false
  package var traceID: TraceID?
  package var redirectCount = 0
  package var request = RequestSummary()
  package private(set) var start: Instant
  package var end: Instant
  /// One offset serves all of a record's dates, so that setting the system's clock can't reorder them.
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

  /// Becomes the blank record of another task, and keeps its memory for that.
  package mutating func restart(id: TaskID, kind: Kind, start: Instant, wallClockOffset: Int) {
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
    request.clear()
    transactionMetrics.removeAll(keepingCapacity: true)
  }

  /// For a push, which has the caller and the rule of the request that caused it.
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
  }

}
