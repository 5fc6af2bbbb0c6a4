import CNGHTTP2
package import SallyportWire

/// The base of both ends of an HTTP/2 connection. It feeds nghttp2, routes its events to streams, and flushes once a
/// turn.
package class HTTP2Connection: StreamDelegate, Flushable, TimerDelegate {
  /// The size of the connection's own window. It is always credited at once, so that a stuck stream blocks no other.
  private static let connectionWindow = 1 << 30
  /// The most frames that may wait for a peer that doesn't read. Beyond that, we stop reading what causes them.
  private static let queuedFrameLimit = 8192

  /// The most that nghttp2 holds of one header that has not arrived in full.
  private static let partialHeaderSize = 64 << 10

  /// The most pushed streams that may be open at once, in either direction.
  static let pushLimit = 200

  let loop: EventLoop
  let transport: any Stream
  /// The nghttp2 session, or nil once the connection is closed.
  private(set) var session: HTTP2Session?
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var block: HeaderBlock
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  final var floodGuard: FloodGuard
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var timer = Timer()
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private(set) var streams = SlotTable<HTTP2Stream>()
  /// The scheduler of DATA frames, which exists only while a client states priorities.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  final private(set) var scheduler: ResponseScheduler?
  private(set) var pushCount = 0
  /// The number of `streams` that their owners have not closed.
  private(set) var streamsInUse = 0
  /// The number of bytes that have come from the peer.
  private(set) var receivedCount = 0
  /// Whether nghttp2 is to stop at the next header, and get no more input until `releaseInput`.
  final var isInputHeld = false
  private var heldInput: ByteQueue
  /// Whether a header block has begun and not ended, and the memory that it takes meanwhile.
  private var isInsideHead = false
  private var headCharge: MemoryCharge

  private let role: HTTP2Session.Role
  private let largestWindow: Int
  private var windowBudget = ReceiveWindow.growthBudget
  private var resetsAfterFlush: [(id: Int32, code: nghttp2_error_code)] = []
  private var isFlushDue = false

  init(
    _ role: HTTP2Session.Role, over transport: any Stream, headLimit: Int, largestWindow: Int,
    settings: [(nghttp2_settings_id, Int)], on loop: EventLoop
  ) {
    self.role = role
    self.loop = loop
    self.transport = transport
    self.largestWindow = largestWindow
    heldInput = ByteQueue(pool: loop.blocks)
    headCharge = MemoryCharge(pool: loop.blocks)
    block = HeaderBlock(sizeLimit: headLimit)
    floodGuard = FloodGuard(for: role)
    session = HTTP2Session(role, for: .passUnretained(self), headLimit: headLimit)
    session?.submit(settings: settings + [(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, ReceiveWindow.initialSize)])
    session?.setWindow(of: 0, to: Self.connectionWindow)
    transport.delegate = self
    scheduleFlush()
  }

  /// The memory that input holds which has not yet reached a stream.
  final var pendingInputBytes: Int { heldInput.capacity + headCharge.bytes }

  // MARK: For the subclasses to define

  func ownerClosed(_ stream: HTTP2Stream) {}
  /// A stream has left the table, before or after its owner closed it.
  func streamDetached() {}
  func connectionClosed(_ failure: StreamFailure) {}
  package func timerFired() {}

  // MARK: nghttp2's events

  /// Checks a frame's header, and returns false if the connection can't go on.
  func frameBegan(_ header: nghttp2_frame_hd) -> Bool {
    if header.type != NGHTTP2_CONTINUATION.rawValue { isInsideHead = false }
    return floodGuard.admits(header)
  }

  func headersBegan(in frame: HTTP2Frame) {
    block.begin()
    isInsideHead = true
  }

  /// A frame has arrived in full, with its continuations.
  final func frameEnded() {
    isInsideHead = false
  }

  func received(_ frame: HTTP2Frame) {
    guard frame.kind == .headers || frame.endsStream, let stream = stream(frame.streamID) else { return }
    if frame.endsStream { stream.hasReceivedEnd = true }
    do {
      if frame.kind == .headers { try stream.receivedHeaders(frame, from: self) }
      if frame.endsStream { stream.endInput(trailers: nil) }
    } catch {
      stream.note(error)
      stream.fail(.malformed(error))
    }
  }

  /// A part of the payload of an extension frame that the session has asked for.
  func receivedExtensionPayload(_ bytes: Bytes) {}

  func receivedInvalid(_ frame: HTTP2Frame) {
    stream(frame.streamID)?.isMalformed = true
  }

  final func received(_ bytes: Bytes, on id: Int32) {
    floodGuard.noteProgress()
    session?.credit(0, with: bytes.count)
    stream(id)?.received(bytes)
  }

  func sent(_ frame: HTTP2Frame) {
    floodGuard.noteSent(frame)
    // RFC 9113 §6.9.2 demands this for one such fault and allows it for all, but nghttp2 only resets the stream.
    if frame.errorCode == NGHTTP2_FLOW_CONTROL_ERROR { session?.terminate(with: NGHTTP2_FLOW_CONTROL_ERROR) }
    if frame.kind == .headers || frame.endsStream { stream(frame.streamID)?.sent(frame) }
  }

  /// Resets a stream whose head is too large for this connection. It would otherwise stay open and silent.
  final func couldNotSend(_ frame: HTTP2Frame) {
    if frame.kind == .headers { resetAfterFlush(frame.streamID, with: NGHTTP2_INTERNAL_ERROR) }
  }

  final func streamClosed(_ id: Int32, with code: nghttp2_error_code) {
    guard let stream = stream(id) else { return }
    let failure: StreamFailure =
      switch code {
      case NGHTTP2_REFUSED_STREAM: .unprocessed
      case NGHTTP2_HTTP_1_1_REQUIRED: .requiresHTTP1(isUnprocessed: true)
      default: .reset
      }
    detach(stream, failure: failure)
    streamDetached()
  }

  // MARK: For streams

  final func stream(_ id: Int32) -> HTTP2Stream? {
    guard let slot = session?.slot(of: id), let stream = streams[slot], stream.id == id else { return nil }
    return stream
  }

  final func add(_ stream: HTTP2Stream) {
    stream.slot = streams.insert(stream)
    streamsInUse += 1
  }

  final func release(_ stream: HTTP2Stream) {
    streamsInUse -= 1
    ownerClosed(stream)
  }

  /// Adds a stream that nghttp2 already knows.
  final func add(_ stream: HTTP2Stream, as id: Int32) {
    add(stream)
    stream.id = id
    session?.setSlot(stream.slot, of: id)
    if stream.isPush { pushCount += 1 }
  }

  final func setPriority(of stream: HTTP2Stream, to priority: Priority) {
    scheduler = scheduler ?? ResponseScheduler()
    scheduler?.setPriority(of: stream, to: priority)
  }

  /// Takes back a stream that nghttp2 would not open.
  final func withdraw(_ stream: HTTP2Stream) {
    streams.remove(at: stream.slot)
    streamsInUse -= 1
    stream.connection = nil
    stream.failLater(.unprocessed)
  }

  /// Removes a stream from the table. A complete response is still delivered whatever happens next, but a request whose
  /// client has given up is not.
  private func detach(_ stream: HTTP2Stream, failure: StreamFailure) {
    streams.remove(at: stream.slot)
    scheduler?.remove(stream)
    if stream.isPush { pushCount -= 1 }
    if !stream.isClosedByOwner { streamsInUse -= 1 }
    windowBudget += stream.window.growth
    stream.detach(failure: failure, keepingCompleteInput: role == .client)
  }

  final func delivered(_ count: Int, on stream: HTTP2Stream) {
    session?.credit(stream.id, with: count)
    if stream.window.delivered(count, limit: largestWindow, budget: &windowBudget) {
      session?.setWindow(of: stream.id, to: stream.window.size)
    }
    scheduleFlush()
  }

  /// Resets a stream once what can still be sent has gone, since nghttp2 drops the queued frames of a stream that is
  /// reset.
  final func resetAfterFlush(_ id: Int32, with code: nghttp2_error_code) {
    resetsAfterFlush.append((id, code))
    scheduleFlush()
  }

  final func scheduleFlush() {
    guard !isFlushDue else { return }
    isFlushDue = true
    loop.flushAtEndOfTurn(self)
  }

  // MARK: The transport

  package final func flush() {
    isFlushDue = false
    guard sendFrames(), session?.isFinished == false else { return close(.closedEarly) }
    guard floodGuard.abuse == nil else { return closeWithError() }
    guard !resetsAfterFlush.isEmpty else { return }
    for reset in resetsAfterFlush where stream(reset.id) != nil { session?.reset(reset.id, with: reset.code) }
    resetsAfterFlush = []
    scheduleFlush()
  }

  /// Sends what the transport takes. Returns false if the connection can't go on.
  private func sendFrames() -> Bool {
    guard let session, session.send(to: transport) else { return false }
    guard let scheduler else { return true }
    defer { if scheduler.isUnused { self.scheduler = nil } }
    return scheduler.sendFrames(of: session, on: self)
  }

  package final func streamReceived(_ bytes: Bytes) {
    receivedCount += bytes.count
    let used = isInputHeld ? 0 : process(bytes)
    if used < bytes.count { heldInput.append(bytes.extracting(droppingFirst: used)) }
  }

  /// Goes on with the input that was held.
  final func releaseInput() {
    isInputHeld = false
    var held = heldInput.take()
    held.removeFirst(process(held.bytes))
    heldInput = held
    if !mustPauseReading { transport.resumeReading() }
  }

  /// Gives nghttp2 input, and returns how much of it was used.
  private func process(_ bytes: Bytes) -> Int {
    let result = session?.receive(bytes) ?? bytes.count
    guard result >= 0 else {
      floodGuard.noteFailure(result)
      closeWithError()
      return bytes.count
    }
    headCharge.set(to: isInsideHead && !isInputHeld ? 2 * block.size + Self.partialHeaderSize : 0)
    if mustPauseReading { transport.pauseReading() }
    scheduleFlush()
    return result
  }

  private var mustPauseReading: Bool {
    isInputHeld || (!transport.isWritable && session?.queuedFrameCount ?? 0 > Self.queuedFrameLimit)
  }

  package final func streamBecameWritable() {
    if !isInputHeld { transport.resumeReading() }
    scheduleFlush()
  }

  package final func streamEnded(trailers: Fields?) {
    close(.closedEarly)
  }

  package final func streamFailed(_ failure: StreamFailure) {
    close(failure)
  }

  /// Sends GOAWAY and closes at once. It must not be called from nghttp2's callbacks.
  final func goAwayAndClose() {
    session?.goAway()
    _ = sendFrames()
    close(.closedEarly)
  }

  /// Closes after a flood or a fatal error. nghttp2 can send nothing then, so this GOAWAY is written by hand. It names
  /// no last stream.
  private func closeWithError() {
    let isFlood = floodGuard.abuse != nil
    let code = isFlood ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_PROTOCOL_ERROR
    let frame: [UInt8] = [0, 0, 8, 7, 0, 0, 0, 0, 0, 0x7f, 0xff, 0xff, 0xff, 0, 0, 0, UInt8(code.rawValue)]
    transport.send(frame.span)
    close(.malformed(isFlood ? .flood : .http2))
  }

  private func close(_ failure: StreamFailure) {
    guard transport.delegate === self else { return }
    session.take()?.destroy()
    scheduler = nil
    heldInput.removeAll()
    headCharge.set(to: 0)
    transport.finishAndClose()
    connectionClosed(failure)
    for stream in streams.members { detach(stream, failure: failure) }
    timer.cancel(on: loop)
  }
}
