/// A connection that has a request to read, and waits for the loop to have time for it.
protocol WaitingReader: AnyObject {
  func resumeRequests()
}

/// Limits the requests that one turn of a loop begins, so that finishing work comes before taking on more.
///
/// Without it, a loop that falls behind reads ever larger batches, and spends its time on dialling and queueing for
/// them. With it, the excess stays with the clients, whose users take turns.
package final class RequestIntake: @unchecked Sendable {
  private static let requestsPerTurn = 64

  /// The number of connections that wait.
  package var waitingCount: Int { waiting.count }

  private let waiting = FairQueue<String?, any WaitingReader>()
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var remaining = requestsPerTurn
  /// Whether a new request must go behind the connections that wait.
  private var isQueueing = false
  private var isServing = false

  func beginTurn() {
    remaining = Self.requestsPerTurn
  }

  /// Whether a request may begin now. If not, its connection must call `wait`.
  @inline(__always) func admit() -> Bool {
    guard remaining > 0, !isQueueing else { return false }
    remaining -= 1
    return true
  }

  func wait(_ reader: any WaitingReader, of user: String?, on loop: EventLoop) {
    waiting.append(reader, of: user)
    // While the queue is being served, it is `serve` that comes back to it.
    guard !isServing, !isQueueing else { return }
    serveNextTurn(on: loop)
  }

  private func serveNextTurn(on loop: EventLoop) {
    isQueueing = true
    loop.post { self.serve(on: loop) }
  }

  private func serve(on loop: EventLoop) {
    isQueueing = false
    isServing = true
    while remaining > 0, let reader = waiting.popFirst() { reader.resumeRequests() }
    isServing = false
    if !waiting.isEmpty { serveNextTurn(on: loop) }
  }
}
