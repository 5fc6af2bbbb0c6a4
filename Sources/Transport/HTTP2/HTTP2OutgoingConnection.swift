import CNGHTTP2
import SallyportMetrics
import SallyportWire

/// The client's end of an HTTP/2 connection.
final class HTTP2OutgoingConnection: HTTP2Connection, OutgoingConnection {
  /// The largest window of a stream. Servers are near, and each stream may buffer this much for a slow device.
  private static let largestWindow = 2 << 20
  private static let streamLimit = 1024
  private static let pingTimeout: Interval = .seconds(1)

  private final class HTTP2OutgoingStream: HTTP2Stream, OutgoingStream {
    let connectionDetails: ConnectionDetails
    #if !DEBUG
      @exclusivity(unchecked)
    #endif
    var responseDelegate: (any ResponseDelegate)?
    var hasResponseBegun = false
    private var hasFinalHead = false
    private var headBytesSent = 0
    private var headBytesReceived = 0

    init(on connection: HTTP2OutgoingConnection) {
      connectionDetails = connection.details
      super.init(on: connection)
    }

    var verifiedServer: VerifiedServer? { (connection as? HTTP2OutgoingConnection)?.verifiedServer }
    var verifiedParent: VerifiedServer? { (connection as? HTTP2OutgoingConnection)?.verifiedParent }

    var wireCounts: ByteCounts {
      var counts = ByteCounts()
      counts.requestHeaderBytesSent = headBytesSent
      counts.requestBodyBytesSent = bodyBytesSent
      counts.responseHeaderBytesReceived = headBytesReceived
      counts.responseBodyBytesReceived = bodyBytesReceived
      return counts
    }

    func request(_ head: RequestHead) {
      guard let connection else { return failLater(.unprocessed) }
      unsafeDowncast(connection, to: HTTP2OutgoingConnection.self).expectReply()
      connection.add(self)
      let submitted = connection.session?.submit(
        request: HeaderList(head, pool: connection.loop.blocks),
        hasBody: head.hasBody || head.kind.switchesProtocols, slot: slot)
      guard let submitted else { return connection.withdraw(self) }
      id = submitted
      connection.scheduleFlush()
    }

    override func sent(_ frame: HTTP2Frame) {
      super.sent(frame)
      if frame.kind == .headers, headBytesSent == 0 { headBytesSent = frame.length }
    }

    override func receivedHeaders(_ frame: HTTP2Frame, from connection: HTTP2Connection) throws(MessageError) {
      guard !hasFinalHead else { return try super.receivedHeaders(frame, from: connection) }
      let head = try connection.block.takeResponse(endsStream: frame.endsStream)
      hasFinalHead = !head.isInterim
      headBytesReceived += frame.length
      responseDelegate?.received(head)
    }

    override func detach(failure: StreamFailure, keepingCompleteInput: Bool) {
      var failure = headBytesSent == 0 && !isPush ? .unprocessed : failure
      if (connection as? HTTP2OutgoingConnection)?.serverAsksForHTTP1 == true {
        failure = .requiresHTTP1(isUnprocessed: failure.isUnprocessed)
      }
      if case .requiresHTTP1 = failure, hasResponseBegun { failure = .reset }
      super.detach(failure: failure, keepingCompleteInput: keepingCompleteInput)
    }

    override func close() {
      responseDelegate = nil
      let wasNeverUsed = slot < 0 && !isClosedByOwner
      super.close()
      // The pool took the connection for busy, and no stream's end will tell it otherwise.
      if wasNeverUsed { connection?.streamDetached() }
    }
  }

  let details: ConnectionDetails
  let verifiedServer: VerifiedServer?
  let verifiedParent: VerifiedServer?
  var observer: (any OutgoingConnectionObserver)?
  /// Called when the server's SETTINGS have said how many streams it takes, or with the failure that came first.
  var onReady: ((StreamFailure?) -> Void)?

  private let socket: Socket?
  private let idleTimeout: Interval
  /// The `turnTime` since which the pool counts it among its idle connections, or nil if it does not.
  var idleSince: UInt64?
  private var isRetired = false
  /// Whether the server has sent a GOAWAY with HTTP_1_1_REQUIRED.
  private var serverAsksForHTTP1 = false
  /// When a PING was sent, if nothing has arrived from the server since.
  private var unansweredPingSentAt: Instant?
  private var unansweredPingCount = 0
  private var livenessCheck: LivenessCheck?
  /// The byte counts when the first request since the server last spoke was made.
  private var countsAtRequest: (received: Int, written: Int)?
  /// Whether a slow response has led to a PING since the last head or data. gRPC servers close for more than two.
  private var hasPingedForSlowResponse = false

  init(over established: EstablishedConnection, acceptsPushes: Bool, limits: OutgoingLimits, on loop: EventLoop) {
    verifiedParent = established.verifiedParent
    details = established.details
    verifiedServer = established.verifiedServer
    socket = established.socket
    idleTimeout = limits.idleTimeout
    super.init(
      .client, over: established.stream, headLimit: limits.headSize, largestWindow: Self.largestWindow,
      settings: [
        (NGHTTP2_SETTINGS_ENABLE_PUSH, acceptsPushes ? 1 : 0),
        (NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, Self.pushLimit),
      ], on: loop)
  }

  var isOpenAtPeer: Bool { socket?.isOpenAtPeer ?? true }

  var hasRoom: Bool {
    guard !isRetired, session?.allowsRequests == true else { return false }
    if let unansweredPingSentAt, .now - unansweredPingSentAt > Self.pingTimeout { return false }
    return streams.count - pushCount
      < min(Self.streamLimit, session?.peerSetting(NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS) ?? 0)
  }

  func openStream() -> any OutgoingStream {
    HTTP2OutgoingStream(on: self)
  }

  /// Takes no more requests, and closes once the running streams have ended.
  func retire() {
    guard !isRetired else { return }
    isRetired = true
    updateIdleTimer()
  }

  func closeAtOnce() {
    guard streams.isEmpty else { return retire() }
    goAwayAndClose()
    socket?.stopLingering()
  }

  var progress: ConnectionProgress {
    var progress = ConnectionProgress()
    progress.received = receivedCount
    progress.written = socket?.writtenCount ?? 0
    progress.acknowledged = socket?.acknowledgedCount ?? 0
    progress.awaitsPingAnswer = unansweredPingCount > 0
    return progress
  }

  /// Sends a PING whose answer has no deadline, and shows only in `progress`.
  func sendPing() {
    unansweredPingCount += 1
    session?.ping()
    scheduleFlush()
  }

  /// Sends a PING, and fails the connection with `peerLost` if the server stays silent. A check that is under way keeps
  /// its own deadline.
  func checkLiveness(within timeout: Interval) {
    guard session != nil, livenessCheck?.hasPassed != false else { return }
    ping()
    livenessCheck = LivenessCheck(of: self, over: socket, within: timeout, onSilence: failAsLost)
  }

  override func headersBegan(in frame: HTTP2Frame) {
    super.headersBegan(in: frame)
    guard frame.kind == .headers, let exchange = stream(frame.streamID) as? HTTP2OutgoingStream,
      !exchange.hasResponseBegun
    else {
      return
    }
    exchange.hasResponseBegun = true
    exchange.responseDelegate?.responseBegan()
  }

  override func received(_ frame: HTTP2Frame) {
    // A server that speaks again takes requests again.
    if unansweredPingSentAt.take() != nil { observer?.connectionHasRoom(self) }
    if frame.kind == .headers || frame.kind == .data { hasPingedForSlowResponse = false }
    if frame.kind == .pingAck, unansweredPingCount > 0 { unansweredPingCount -= 1 }
    if frame.asksForHTTP1 { serverAsksForHTTP1 = true }
    if frame.kind == .pushPromise { return receivedPromise(frame) }
    guard frame.kind == .settings, let onReady = onReady.take() else { return super.received(frame) }
    updateIdleTimer()
    onReady(nil)
  }

  override func ownerClosed(_ stream: HTTP2Stream) {
    updateIdleTimer()
    guard !stream.hasReceivedEnd || !stream.hasFinished else { return }
    session?.reset(stream.id, with: stream.needsProtocolError ? NGHTTP2_PROTOCOL_ERROR : NGHTTP2_CANCEL)
    // A request that was given up without an answer may have met a connection that is dead.
    if !stream.isPush, (stream as? HTTP2OutgoingStream)?.hasResponseBegun == false { ping() }
    scheduleFlush()
  }

  override func streamDetached() {
    updateIdleTimer()
    observer?.connectionHasRoom(self)
  }

  override func connectionClosed(_ failure: StreamFailure) {
    livenessCheck.take()?.cancel()
    observer.take()?.connectionClosed(self)
    // Anything that a server sends before its SETTINGS is not HTTP/2.
    onReady.take()?(receivedCount > 0 ? .malformed(.http2) : failure)
  }

  override func timerFired() {
    if streamsInUse == 0 { goAwayAndClose() } else { checkForReply() }
  }

  /// Starts the time in which the server should show a sign of life, unless an earlier request has started it.
  private func expectReply() {
    guard countsAtRequest?.received != receivedCount else { return }
    countsAtRequest = (receivedCount, socket?.writtenCount ?? 0)
    timer.set(after: Self.acknowledgementTimeout, for: self, on: loop)
  }

  /// Fails the connection if TCP has not acknowledged a request. A server that has, and says nothing, may only be busy.
  /// It gets a PING, and no more requests while that is unanswered.
  private func checkForReply() {
    guard let counts = countsAtRequest.take(), counts.received == receivedCount else { return }
    guard socket?.isUnacknowledged(after: counts.written) != true else { return failAsLost() }
    if !hasPingedForSlowResponse { ping() }
    hasPingedForSlowResponse = true
  }

  /// Sends a PING, unless one is unanswered.
  private func ping() {
    guard unansweredPingSentAt == nil else { return }
    unansweredPingSentAt = .now
    sendPing()
  }

  private func failAsLost() {
    observer?.connectionWentSilent(at: loop.driver.turnTime)
    socket?.abort(as: .peerLost)
    streamFailed(.peerLost)
  }

  private func receivedPromise(_ frame: HTTP2Frame) {
    let pushed = HTTP2OutgoingStream(on: self)
    pushed.hasSentEnd = true
    pushed.finish(trailers: nil)
    add(pushed, as: frame.promisedID)
    guard let delegate = (stream(frame.streamID) as? HTTP2OutgoingStream)?.responseDelegate,
      let promise = try? block.takeRequest(endsStream: true)
    else { return pushed.close() }
    delegate.received(promise: promise, on: pushed)
  }

  /// Ignores an invalid promise. It ends only the promised stream, which nghttp2 resets, and not the response that it
  /// came with.
  override func receivedInvalid(_ frame: HTTP2Frame) {
    if frame.kind != .pushPromise { super.receivedInvalid(frame) }
  }

  private func updateIdleTimer() {
    guard streamsInUse == 0 else { return }
    countsAtRequest = nil
    timer.set(after: isRetired && streams.isEmpty ? .seconds(0) : idleTimeout, for: self, on: loop)
  }
}
