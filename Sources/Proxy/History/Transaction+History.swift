import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The bytes of a transaction that are in the history already.
struct CountedBytes {
  let sent: Int
  let received: Int
}

// A transaction has reached its server when that has answered its request, or when its tunnel has opened. It then
// counts as `ok`, however it ends: most tunnels end by a timeout or a reset, and their users had access all the same.
extension Transaction {
  /// Adds what an open transaction has done since the last call, so that a crash loses little of a long one.
  final func addProgressToHistory() {
    guard hasResponded, let history = worker.recorder.history else { return }
    addUsage(to: history, isBrokenOff: false)
  }

  /// Adds the rest of a transaction that is ending, if it has reached its server. The recorder adds the others.
  @inline(__always) final func addEndToHistory(_ outcome: Outcome) {
    guard hasResponded, let history = worker.recorder.history else { return }
    guard outcome == .ok || !Self.isRejectedHello(outcome) else {
      record.wait = nil
      return
    }
    addUsage(to: history, isBrokenOff: outcome != .ok && outcome.isServerFailure && !record.task.isProbe)
  }

  /// Whether the gateway has ended a tunnel for its first bytes, before it could carry anything.
  private static func isRejectedHello(_ outcome: Outcome) -> Bool {
    [.sniMismatch, .plaintextRefused, .tlsProtocolBlocked, .tlsCipherBlocked].contains(outcome)
  }

  private func addUsage(to history: HistoryCollector, isBrokenOff: Bool) {
    let isRequest: Bool
    switch record.task.kind {
    case .request: isRequest = true
    case .tunnel, .udp: isRequest = false
    // The client did not ask for it.
    case .push: return
    }
    let bytes = CountedBytes(sent: upload.byteCount, received: download?.byteCount ?? 0)
    var usage = Usage()
    usage.brokenOff = isBrokenOff ? 1 : 0
    usage.bytesSent = bytes.sent - (countedBytes?.sent ?? 0)
    usage.bytesReceived = bytes.received - (countedBytes?.received ?? 0)
    let isFirst = countedBytes == nil
    countedBytes = bytes
    if isFirst {
      count(in: &usage, isRequest: isRequest)
    } else if usage == Usage() {
      return
    }
    let time = isFirst ? record.task.unixTime(of: record.task.start) : Instant.unixTime
    history.add(DatedUsage(usage, at: time), of: permit.identity, at: permit.destination.target)
  }

  /// Counts the transaction and its wait. That is the time to connect and, for a request, the time from its last byte to
  /// the response's first. The upload is left out, since it is as slow as the client.
  private func count(in usage: inout Usage, isRequest: Bool) {
    var wait = (metrics.requestStartDate ?? record.task.start) - record.task.start
    if isRequest, let sent = metrics.requestEndDate, let answered = metrics.responseStartDate, sent < answered {
      wait = Interval(nanoseconds: wait.nanoseconds + (answered - sent).nanoseconds)
    }
    record.wait = wait
    usage.count = 1
    usage.slow = record.isSlow ? 1 : 0
    if isRequest {
      usage.requests = 1
      usage.requestWait = wait.inMicroseconds
    } else {
      usage.tunnelWait = wait.inMicroseconds
    }
  }
}

extension Worker {
  /// Hands all that this worker has done so far to `SharedState.history`, with the progress of its open transactions.
  package func handOverHistory() {
    guard let history = recorder.history else { return }
    for task in tasks.members { task.addProgressToHistory() }
    history.handOver()
  }
}
