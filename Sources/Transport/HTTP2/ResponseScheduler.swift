import SallyportWire

/// Decides which stream of a connection sends the next DATA frame, by RFC 9218's priorities.
///
/// When nghttp2 asks a stream for data, the stream is deferred and waits here. The scheduler then resumes one stream at
/// a time, for one frame. A stream whose flow-control window is empty is not asked, so it holds up no other.
///
/// nghttp2's own scheduler for these priorities is not used. It lets one response starve all that are less urgent, and
/// a non-incremental one those of its own urgency too.
final class ResponseScheduler {
  /// What a stream carries, which can overrule the priority that its client asks for.
  enum StreamKind {
    case response
    /// A tunnel, a WebSocket or a UDP flow. It may never end, so it is always incremental (RFC 9218 §11).
    case tunnel
    /// One of the gateway's own responses, which go before any urgency.
    case control
  }

  private struct WaitingStream {
    let id: Int32
    /// The stream's place in the order in which streams began to wait.
    let arrival: Int
  }

  /// One frame in this many goes to the stream that has waited longest, so that none times out (RFC 9218 §10.1).
  private static let fairFrameInterval = 16
  /// A level for control streams, and one for each urgency.
  private static let levelCount = 1 + Priority.urgencies.count

  /// Two queues for each level, the most urgent level first. The one at the even index has the incremental streams in
  /// order of arrival, and the next has the others in order of their ids.
  private var queues: [[WaitingStream]] = Array(repeating: [], count: 2 * levelCount)
  private var arrivalCount = 0
  private var frameCount = 0
  /// The number of open streams whose client has stated a priority.
  private var prioritizedCount = 0
  /// The stream that may send one frame now, or 0.
  private var selectedID: Int32 = 0
  /// The index from which on the queues must wait for the loop's next turn.
  private var firstHeldQueue = 2 * levelCount

  /// Whether the connection can go back to nghttp2's plain round robin.
  var isUnused: Bool { prioritizedCount == 0 && queues.allSatisfy(\.isEmpty) }

  func setPriority(of stream: HTTP2Stream, to priority: Priority) {
    let wasWaiting = dequeue(stream)
    if stream.priority == nil { prioritizedCount += 1 }
    stream.priority = priority
    if wasWaiting { enqueue(stream) }
  }

  /// Forgets a stream that has closed.
  func remove(_ stream: HTTP2Stream) {
    dequeue(stream)
    if stream.priority != nil { prioritizedCount -= 1 }
  }

  /// Returns whether the stream may send a frame now. If not, it waits until `sendFrames` resumes it.
  func admits(_ stream: HTTP2Stream) -> Bool {
    guard stream.id == selectedID else {
      enqueue(stream)
      return false
    }
    selectedID = 0
    return true
  }

  /// Sends the waiting streams' frames while the transport takes them. Returns false if the connection can't go on.
  func sendFrames(of session: HTTP2Session, on connection: HTTP2Connection) -> Bool {
    while connection.transport.isWritable, session.hasSendWindow, let id = dequeueNext() {
      guard let stream = connection.stream(id) else { continue }
      let wasFull = !stream.isWritable
      selectedID = id
      session.resumeSending(on: id)
      guard session.send(to: connection.transport) else { return false }
      selectedID = 0
      if wasFull, stream.isWritable, !stream.hasFinished { holdQueues(behind: stream, on: connection) }
    }
    return true
  }

  // MARK: The queues

  private func queueIndex(of stream: HTTP2Stream) -> Int {
    guard stream.kind != .control else { return 0 }
    let level = 1 + Int(stream.priority?.urgency ?? Priority.defaultUrgency)
    let isIncremental = stream.kind == .tunnel || stream.priority?.isIncremental != false
    return isIncremental ? 2 * level : 2 * level + 1
  }

  private func enqueue(_ stream: HTTP2Stream) {
    let index = queueIndex(of: stream)
    let position = index.isMultiple(of: 2) ? nil : queues[index].firstIndex { $0.id > stream.id }
    arrivalCount += 1
    queues[index].insert(WaitingStream(id: stream.id, arrival: arrivalCount), at: position ?? queues[index].count)
  }

  /// Takes a stream out of its queue, and returns whether it was waiting.
  @discardableResult private func dequeue(_ stream: HTTP2Stream) -> Bool {
    let index = queueIndex(of: stream)
    guard let position = queues[index].firstIndex(where: { $0.id == stream.id }) else { return false }
    queues[index].remove(at: position)
    return true
  }

  /// Takes the stream that is to send next out of its queue, and returns its id.
  private func dequeueNext() -> Int32? {
    let isFairFrame = (frameCount + 1).isMultiple(of: Self.fairFrameInterval)
    guard let (index, position) = isFairFrame ? longestWaiting() : mostUrgent() else { return nil }
    frameCount += 1
    return queues[index].remove(at: position).id
  }

  /// Finds the next stream of the most urgent level. Its first non-incremental stream takes turns with the incremental
  /// ones, so that neither kind starves the other.
  private func mostUrgent() -> (queue: Int, position: Int)? {
    guard let index = queues[..<firstHeldQueue].firstIndex(where: { !$0.isEmpty }) else { return nil }
    guard index.isMultiple(of: 2), index + 1 < firstHeldQueue, let rival = queues[index + 1].first else {
      return (index, 0)
    }
    return (rival.arrival < queues[index][0].arrival ? index + 1 : index, 0)
  }

  private func longestWaiting() -> (queue: Int, position: Int)? {
    var found: (queue: Int, position: Int)?
    var earliest = Int.max
    for (index, queue) in queues.enumerated() {
      for (position, waiting) in queue.enumerated() where waiting.arrival < earliest {
        earliest = waiting.arrival
        found = (index, position)
      }
    }
    return found
  }

  // MARK: Waiting for a source

  /// Holds back the streams that `stream` goes before. Its source was paused and has just been resumed, but is read
  /// only in the loop's next turn. Meanwhile the others would fill the socket's buffer, and take half the connection.
  private func holdQueues(behind stream: HTTP2Stream, on connection: HTTP2Connection) {
    let index = queueIndex(of: stream)
    // A non-incremental stream also goes before the rest of its own queue, so it waits with them.
    let first = index.isMultiple(of: 2) ? index + 2 : index
    guard first < firstHeldQueue, queues[first...].joined().contains(where: { $0.id != stream.id }) else { return }
    let isReleaseDue = firstHeldQueue < queues.count
    firstHeldQueue = first
    guard !isReleaseDue else { return }
    let release = connection.loop.threadSafeCallback { [self] (_: Void) in
      firstHeldQueue = queues.count
      connection.scheduleFlush()
    }
    release(())
  }
}
