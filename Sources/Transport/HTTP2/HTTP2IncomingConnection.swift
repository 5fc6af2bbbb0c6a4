import CNGHTTP2
import SallyportWire

/// The server's end of an HTTP/2 connection.
package final class HTTP2IncomingConnection: HTTP2Connection, IncomingConnection, WaitingReader {
  /// The largest window of a stream, which fills a gigabit link with a round trip of 130 ms.
  private static let largestWindow = 16 << 20

  /// The time between PINGs to a client that is not being read. Its own go unanswered, and it must not take us for
  /// dead.
  private static let pingIntervalWhileHeld: Interval = .milliseconds(500)

  private final class HTTP2IncomingStream: HTTP2Stream, IncomingStream {
    var isTunnel = false

    func respond(_ head: ResponseHead) {
      guard let connection, let session = connection.session else { return }
      let list = HeaderList(head, pool: connection.loop.blocks)
      if head.isInterim {
        session.submit(interim: list, on: id)
      } else {
        session.submit(response: list, hasBody: head.hasBody, on: id)
      }
      connection.scheduleFlush()
    }

    func push(_ request: RequestHead) -> (any IncomingStream)? {
      hasFinished || isPush ? nil : (connection as? HTTP2IncomingConnection)?.promise(request, on: id)
    }

    func sendAheadOfOthers() {
      kind = .control
    }

    /// RFC 9113 §8.5: a tunnel has no trailers.
    override func receivedHeaders(_ frame: HTTP2Frame, from connection: HTTP2Connection) throws(MessageError) {
      guard !isTunnel else { throw .http2 }
      try super.receivedHeaders(frame, from: connection)
    }

    override func sent(_ frame: HTTP2Frame) {
      super.sent(frame)
      if frame.endsStream, isClosedByOwner { stopRequest() }
    }

    /// RFC 9113 §8.1: after a complete response, this asks the client to send no more.
    func stopRequest() {
      if !hasReceivedEnd { connection?.resetAfterFlush(id, with: NGHTTP2_NO_ERROR) }
    }
  }

  private let headTimeout: Interval
  private var handler: (any RequestHandler)?
  /// When the request whose head is arriving began.
  private var headStart: Instant?
  private var isDraining = false
  private var highestStreamID = -1
  /// The latest stream ids that the client skipped, which it may never use.
  private var skippedStreamIDs: Range<Int> = 0..<0
  /// The PRIORITY_UPDATE frame that is arriving.
  private var priorityUpdate = PriorityUpdate()

  package init(over transport: any Stream, limits: IncomingLimits, handler: any RequestHandler, on loop: EventLoop) {
    self.handler = handler
    headTimeout = limits.headTimeout
    let settings = [
      (NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, limits.streams), (NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL, 1),
    ]
    super.init(
      .server, over: transport, headLimit: limits.headSize, largestWindow: Self.largestWindow, settings: settings,
      on: loop)
    updateIdleTimer()
  }

  package func drain() {
    guard !isDraining else { return }
    isDraining = true
    // RFC 9113 §6.8: the last stream is named only after a round trip, so that none which is on its way is refused.
    session?.announceGoAway()
    session?.ping()
    updateIdleTimer()
    scheduleFlush()
  }

  package func stalledCount(includingWaiting: Bool) -> Int {
    includingWaiting ? streams.count : streams.members.count { $0.bufferedBytes > 0 }
  }

  package var bufferedBytes: Int {
    streams.members.reduce(transport.bufferedBytes + pendingInputBytes) { $0 + $1.bufferedBytes }
  }

  /// Checks a frame's header, and ends the connection if the client opens a stream with a skipped id (RFC 9113 §5.1.1).
  /// nghttp2 would take that for a closed stream, and ignore it.
  override func frameBegan(_ header: nghttp2_frame_hd) -> Bool {
    let id = Int(header.stream_id)
    if header.type == NGHTTP2_HEADERS.rawValue, !id.isMultiple(of: 2) {
      if id > highestStreamID + 2 { skippedStreamIDs = highestStreamID + 2..<id }
      if skippedStreamIDs.contains(id) { session?.terminate(with: NGHTTP2_PROTOCOL_ERROR) }
      highestStreamID = max(highestStreamID, id)
    }
    return super.frameBegan(header)
  }

  override func headersBegan(in frame: HTTP2Frame) {
    super.headersBegan(in: frame)
    guard stream(frame.streamID) == nil else { return }
    headStart = .now
    timer.set(after: headTimeout, for: self, on: loop)
    // A head without headers can't be paused in, so a later one may begin while the input is already to be held.
    guard !isInputHeld, !loop.requestIntake.admit() else { return }
    isInputHeld = true
    timer.set(after: Self.pingIntervalWhileHeld, for: self, on: loop)
    loop.requestIntake.wait(self, of: handler?.user, on: loop)
  }

  func resumeRequests() {
    guard session != nil else { return }
    _ = loop.requestIntake.admit()
    timer.set(after: headTimeout, for: self, on: loop)
    releaseInput()
  }

  override func received(_ frame: HTTP2Frame) {
    if frame.kind == .pingAck, isDraining { session?.goAway() }
    if frame.kind == .priorityUpdate { return receivedPriorityUpdate(frame) }
    guard frame.kind == .headers, let start = headStart.take() else { return super.received(frame) }
    let exchange = HTTP2IncomingStream(on: self)
    exchange.hasReceivedEnd = frame.endsStream
    add(exchange, as: frame.streamID)
    do {
      let request = try block.takeRequest(endsStream: frame.endsStream)
      exchange.isTunnel = request.kind == .tunnel
      if exchange.isTunnel || request.upgrade != nil { exchange.kind = .tunnel }
      if let priority = request.fields.priority { setPriority(of: exchange, to: priority) }
      handler?.handle(request, on: exchange, since: start)
    } catch {
      exchange.note(error)
      handler?.handle(.malformed(error), on: exchange, since: start)
    }
    if frame.endsStream { exchange.endInput(trailers: nil) }
  }

  override func receivedExtensionPayload(_ bytes: Bytes) {
    priorityUpdate.append(bytes)
  }

  /// Changes the priority of an open stream. An update for any other stream is dropped, so that none takes memory.
  private func receivedPriorityUpdate(_ frame: HTTP2Frame) {
    let update = priorityUpdate
    priorityUpdate = PriorityUpdate()
    guard frame.streamID == 0, let id = update.streamID, id != 0 else {
      session?.terminate(with: update.streamID == nil ? NGHTTP2_FRAME_SIZE_ERROR : NGHTTP2_PROTOCOL_ERROR)
      return
    }
    if let stream = stream(id), let priority = update.priority { setPriority(of: stream, to: priority) }
  }

  /// Reports an invalid request to the handler, so that it is recorded. nghttp2 resets the stream itself.
  override func receivedInvalid(_ frame: HTTP2Frame) {
    guard frame.kind == .headers, let start = headStart.take() else { return super.receivedInvalid(frame) }
    let exchange = HTTP2IncomingStream(on: self)
    exchange.connection = nil
    handler?.handle(.malformed(.http2), on: exchange, since: start)
    updateIdleTimer()
  }

  override func sent(_ frame: HTTP2Frame) {
    super.sent(frame)
    // A slow client that is still taking the end of a response is not idle.
    if frame.kind == .data { updateIdleTimer() }
  }

  override func ownerClosed(_ stream: HTTP2Stream) {
    guard let exchange = stream as? HTTP2IncomingStream else { return }
    if exchange.needsProtocolError {
      resetAfterFlush(exchange.id, with: NGHTTP2_PROTOCOL_ERROR)
    } else if !exchange.hasFinished {
      resetAfterFlush(exchange.id, with: exchange.isTunnel ? NGHTTP2_CONNECT_ERROR : NGHTTP2_INTERNAL_ERROR)
    } else if exchange.hasSentEnd {
      exchange.stopRequest()
    }
    updateIdleTimer()
  }

  override func streamDetached() {
    updateIdleTimer()
  }

  override func connectionClosed(_ failure: StreamFailure) {
    if let abuse = floodGuard.abuse { handler?.connectionWillClose(for: abuse) }
    handler.take()?.connectionClosed()
  }

  /// Closes a connection that is idle or has an unfinished head. Such a head blocks the whole connection, since no
  /// other frame may come between its parts.
  package override func timerFired() {
    guard !isInputHeld else {
      session?.ping()
      scheduleFlush()
      return timer.set(after: Self.pingIntervalWhileHeld, for: self, on: loop)
    }
    if headStart != nil { handler?.connectionWillClose(for: .slowHead) }
    if headStart != nil || streamsInUse == 0 { goAwayAndClose() }
  }

  private func promise(_ request: RequestHead, on id: Int32) -> HTTP2IncomingStream? {
    guard let session, !isDraining, pushCount < Self.pushLimit, session.peerSetting(NGHTTP2_SETTINGS_ENABLE_PUSH) == 1,
      session.peerSetting(NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS) > 0,
      let promisedID = session.submit(promise: HeaderList(request, pool: loop.blocks), on: id)
    else { return nil }
    let pushed = HTTP2IncomingStream(on: self)
    pushed.hasReceivedEnd = true
    pushed.endInput(trailers: nil)
    add(pushed, as: promisedID)
    scheduleFlush()
    return pushed
  }

  private func updateIdleTimer() {
    guard streamsInUse == 0, headStart == nil else { return }
    guard let handler else { return }
    timer.set(
      after: isDraining && streams.isEmpty ? Self.drainGracePeriod : handler.idleTimeout, for: self, on: loop)
  }
}
