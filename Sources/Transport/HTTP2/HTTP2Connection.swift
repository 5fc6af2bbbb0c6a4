import CNGHTTP2
package import SallyportWire

/// What both ends of an HTTP/2 connection do alike: feed nghttp2, route its events to streams, and flush once a turn.
package class HTTP2Connection: StreamDelegate, Flushable, TimerDelegate {
  /// The connection's own window is always credited at once, so that a stuck stream holds up no other.
  private static let connectionWindow = 1 << 30
  /// With more frames than this waiting for a peer that doesn't read, we stop reading what causes them.
  private static let queuedFrameLimit = 8192

  /// Pushed streams at once, in either direction.
  static let pushLimit = 200

  let loop: EventLoop
  let transport: any Stream
  /// Nil once the connection is closed.
  private(set) var session: HTTP2Session?
  @exclusivity(unchecked) var block: HeaderBlock
  @exclusivity(unchecked) final var floodGuard: FloodGuard
  @exclusivity(unchecked) var timer = Timer()
  @exclusivity(unchecked) private(set) var streams = SlotTable<HTTP2Stream>()
  private(set) var pushCount = 0
  /// Those of `streams` that their owners have not closed.
  private(set) var streamsInUse = 0
  private(set) var hasHeardFromPeer = false

  private let role: HTTP2Session.Role
  private let largestWindow: Int
  private var windowBudget: Int = ReceiveWindow.growthBudget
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
    block = HeaderBlock(sizeLimit: headLimit)
    floodGuard = FloodGuard(for: role)
    session = HTTP2Session(role, for: .passUnretained(self), headLimit: headLimit)
    session?.submit(settings: settings + [(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, ReceiveWindow.initialSize)])
    session?.setWindow(of: 0, to: Self.connectionWindow)
    transport.delegate = self
    scheduleFlush()
  }

  // MARK: For the subclasses to define

  func ownerClosed(_ stream: HTTP2Stream) {}
  /// A stream has left the table, before or after its owner closed it.
  func streamDetached() {}
  func connectionClosed(_ failure: StreamFailure) {}
  package func timerFired() {}

  // MARK: nghttp2's events

  /// False if the connection can't go on.
  func frameBegan(_ header: nghttp2_frame_hd) -> Bool {
    floodGuard.admits(header)
  }

  func headersBegan(in frame: Frame) {
    block.begin()
  }

  func received(_ frame: Frame) {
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

  func receivedInvalid(_ frame: Frame) {
    stream(frame.streamID)?.isMalformed = true
  }

  final func received(_ bytes: Bytes, on id: Int32) {
    floodGuard.noteProgress()
    session?.credit(0, with: bytes.count)
    stream(id)?.received(bytes)
  }

  func sent(_ frame: Frame) {
    floodGuard.noteSent(frame)
    // RFC 9113 §6.9.2 demands this for one such fault and allows it for all, but nghttp2 only resets the stream.
    if frame.errorCode == NGHTTP2_FLOW_CONTROL_ERROR { session?.terminate(with: NGHTTP2_FLOW_CONTROL_ERROR) }
    if frame.kind == .headers || frame.endsStream { stream(frame.streamID)?.sent(frame) }
  }

  /// A head that is too large for this connection would otherwise leave its stream open and silent.
  final func couldNotSend(_ frame: Frame) {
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

  /// For a stream that nghttp2 already knows.
  final func add(_ stream: HTTP2Stream, as id: Int32) {
    add(stream)
    stream.id = id
    session?.setSlot(stream.slot, of: id)
    if stream.isPush { pushCount += 1 }
  }

  /// Takes back a stream that nghttp2 would not open.
  final func withdraw(_ stream: HTTP2Stream) {
    streams.remove(at: stream.slot)
    streamsInUse -= 1
    stream.connection = nil
    stream.failLater(.unprocessed)
  }

  /// A complete response is worth delivering whatever happens next. A request whose client has given up is not.
  private func detach(_ stream: HTTP2Stream, failure: StreamFailure) {
    streams.remove(at: stream.slot)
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

  /// nghttp2 drops a stream's queued frames when it is reset, so what can still be sent goes first.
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
    guard session?.send(to: transport) == true, session?.isFinished == false else { return close(.closedEarly) }
    guard floodGuard.verdict == nil else { return breakOff() }
    guard !resetsAfterFlush.isEmpty else { return }
    for reset in resetsAfterFlush where stream(reset.id) != nil { session?.reset(reset.id, with: reset.code) }
    resetsAfterFlush = []
    scheduleFlush()
  }

  package final func streamReceived(_ bytes: Bytes) {
    hasHeardFromPeer = true
    if let error = session?.receive(bytes) {
      floodGuard.noteFailure(error)
      return breakOff()
    }
    if !transport.isWritable, session?.queuedFrameCount ?? 0 > Self.queuedFrameLimit { transport.pauseReading() }
    scheduleFlush()
  }

  package final func streamBecameWritable() {
    transport.resumeReading()
    scheduleFlush()
  }

  package final func streamEnded(trailers: Fields?) {
    close(.closedEarly)
  }

  package final func streamFailed(_ failure: StreamFailure) {
    close(failure)
  }

  /// Says GOAWAY and closes at once. Not for use inside nghttp2's events.
  final func abandon() {
    session?.goAway()
    _ = session?.send(to: transport)
    close(.closedEarly)
  }

  /// nghttp2 can say nothing after a fatal error, so this GOAWAY is written by hand. It names no last stream.
  private func breakOff() {
    let isFlood = floodGuard.verdict != nil
    let code = isFlood ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_PROTOCOL_ERROR
    let frame: [UInt8] = [0, 0, 8, 7, 0, 0, 0, 0, 0, 0x7f, 0xff, 0xff, 0xff, 0, 0, 0, UInt8(code.rawValue)]
    transport.send(frame.span)
    close(.malformed(isFlood ? .flood : .http2))
  }

  private func close(_ failure: StreamFailure) {
    guard transport.delegate === self else { return }
    session.take()?.destroy()
    transport.finishAndClose()
    connectionClosed(failure)
    for stream in streams.members { detach(stream, failure: failure) }
    timer.cancel(on: loop)
  }
}
