import SallyportWire

/// The base of a stream at either end of an HTTP/2 connection. It carries the bodies, with flow control as
/// back-pressure.
class HTTP2Stream: Stream, Flushable {
  private static let outboxLimit = 64 << 10
  private static let deliverySize = 128 << 10

  /// The state of the receiving direction.
  private enum Input {
    case open
    /// The peer has ended the stream, and the delegate has not been told yet.
    case ended(trailers: Fields?)
    case delivered
  }

  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  final var delegate: (any StreamDelegate)?
  final var id: Int32 = 0
  final var slot = -1
  /// The connection, or nil once nghttp2 is done with the stream. Input that has arrived is still delivered.
  final var connection: HTTP2Connection?
  final var window = ReceiveWindow()
  final var bodyBytesSent = 0
  final var bodyBytesReceived = 0
  /// Whether we have seen the peer break the protocol on this stream.
  final var isMalformed = false
  /// Whether the stream must end with PROTOCOL_ERROR. A response may still tell the peer why (RFC 9113 §8.1.1).
  final private(set) var needsProtocolError = false
  final var hasSentEnd = false
  final var hasReceivedEnd = false
  final private(set) var hasFinished = false
  final private(set) var isClosedByOwner = false
  /// What the stream carries. It must not change once the stream has sent data.
  final var kind: ResponseScheduler.StreamKind = .response
  /// The priority that the client has stated, which only the connection's scheduler sets.
  final var priority: Priority?

  private let loop: EventLoop
  private var input: Input = .open
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var inbox: ByteQueue
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var outbox: ByteQueue
  private var trailers: Fields?
  private var pendingFailure: StreamFailure?
  private var isPaused = false
  private var isFlushDue = false
  /// Whether nghttp2 asked for data and got none, so that it won't ask again by itself.
  private var isDeferred = false

  init(on connection: HTTP2Connection) {
    self.connection = connection
    loop = connection.loop
    inbox = ByteQueue(pool: loop.blocks)
    outbox = ByteQueue(pool: loop.blocks)
  }

  /// Whether a server opened the stream, as an even id shows.
  final var isPush: Bool { id > 0 && id.isMultiple(of: 2) }
  private var isInputOpen: Bool { if case .open = input { true } else { false } }
  final var bufferedBytes: Int { inbox.capacity + outbox.capacity }
  final var isWritable: Bool { connection != nil && outbox.count < Self.outboxLimit }

  final func send(_ bytes: Bytes) {
    guard connection != nil, !hasFinished, !hasSentEnd else { return }
    outbox.append(bytes)
    resumeSending()
  }

  final func finish(trailers: Fields?) {
    guard !hasFinished else { return }
    hasFinished = true
    self.trailers = trailers
    resumeSending()
  }

  final func pauseReading() {
    isPaused = true
  }

  final func resumeReading() {
    guard isPaused else { return }
    isPaused = false
    if !inbox.isEmpty || !isInputOpen { scheduleFlush() }
  }

  func close() {
    guard !isClosedByOwner else { return }
    isClosedByOwner = true
    delegate = nil
    inbox.removeAll()
    if slot >= 0 { connection?.release(self) }
  }

  // MARK: Receiving

  /// Handles a complete header block other than a request's.
  func receivedHeaders(_ frame: HTTP2Frame, from connection: HTTP2Connection) throws(MessageError) {
    let trailers = try connection.block.takeTrailers()
    endInput(trailers: trailers.all.isEmpty ? nil : trailers)
  }

  /// Records a fault that we found and nghttp2 didn't. Only some faults break the protocol; the others break our
  /// limits.
  final func note(_ fault: MessageError) {
    needsProtocolError = fault == .fieldValue || fault == .http2
  }

  final func received(_ bytes: Bytes) {
    guard !isClosedByOwner else { return }
    bodyBytesReceived += bytes.count
    if isPaused || !inbox.isEmpty { inbox.append(bytes) } else { deliver(bytes) }
  }

  final func endInput(trailers: Fields?) {
    guard isInputOpen else { return }
    input = .ended(trailers: trailers)
    deliverEnd()
  }

  final func flush() {
    isFlushDue = false
    var kept = inbox.take()
    while !kept.isEmpty, !isPaused, !isClosedByOwner {
      deliver(kept.bytes.extracting(first: Self.deliverySize))
      kept.removeFirst(Self.deliverySize)
    }
    guard !isClosedByOwner else { return }
    inbox = kept
    deliverEnd()
  }

  /// Leaves the connection, once nghttp2 is done with the stream. Unless both directions were complete, that is a
  /// failure.
  func detach(failure: StreamFailure, keepingCompleteInput: Bool) {
    connection = nil
    outbox.removeAll()
    if isInputOpen || (!hasSentEnd && !keepingCompleteInput) { return fail(failure) }
    guard !hasSentEnd else { return }
    pendingFailure = failure
    deliverEnd()
  }

  final func fail(_ failure: StreamFailure) {
    inbox.removeAll()
    input = .delivered
    delegate.take()?.streamFailed(isMalformed ? .malformed(.http2) : failure)
  }

  /// Fails at the end of the turn, for a failure inside a call that the owner made.
  final func failLater(_ failure: StreamFailure) {
    input = .delivered
    pendingFailure = failure
    scheduleFlush()
  }

  private func scheduleFlush() {
    guard !isFlushDue else { return }
    isFlushDue = true
    loop.flushAtEndOfTurn(self)
  }

  private func deliver(_ bytes: Bytes) {
    delegate?.streamReceived(bytes)
    if isInputOpen, !isClosedByOwner { connection?.delivered(bytes.count, on: self) }
  }

  private func deliverEnd() {
    if case .ended(let trailers) = input, !isPaused, inbox.isEmpty {
      input = .delivered
      delegate?.streamEnded(trailers: trailers)
    }
    if case .delivered = input, let failure = pendingFailure.take() { fail(failure) }
  }

  // MARK: Sending

  /// Describes the next DATA frame, or returns nil if there is nothing to send yet or the scheduler makes it wait.
  final func nextData(upTo room: Int, scheduler: ResponseScheduler?) -> (
    length: Int, isLast: Bool, trailersFollow: Bool
  )? {
    let mayEnd = hasFinished && !needsProtocolError
    isDeferred = outbox.isEmpty && !mayEnd
    guard !isDeferred else { return nil }
    if let scheduler, !outbox.isEmpty, !scheduler.admits(self) { return nil }
    guard mayEnd, outbox.count <= room else { return (min(room, outbox.count), false, false) }
    guard let trailers = trailers.take(), let connection else { return (outbox.count, true, false) }
    connection.session?.submit(trailers: HeaderList(trailers: trailers, pool: loop.blocks), on: id)
    return (outbox.count, true, true)
  }

  final func moveData(_ length: Int, to transport: any Stream) {
    let wasWritable = isWritable
    transport.send(outbox.bytes.extracting(first: length))
    outbox.removeFirst(length)
    bodyBytesSent += length
    if !wasWritable, isWritable { delegate?.streamBecameWritable() }
  }

  /// Called when a frame of this stream has been sent.
  func sent(_ frame: HTTP2Frame) {
    if frame.endsStream { hasSentEnd = true }
  }

  private func resumeSending() {
    guard isDeferred else { return }
    isDeferred = false
    connection?.session?.resumeSending(on: id)
    connection?.scheduleFlush()
  }
}
