import CNGHTTP2
import SallyportMetrics
import SallyportWire

/// The client's end of an HTTP/2 connection.
final class HTTP2OutgoingConnection: HTTP2Connection, OutgoingConnection {
  /// Servers are near, and each stream may buffer this much for a slow device.
  private static let largestWindow = 2 << 20
  private static let streamLimit = 1024
  private static let patienceAfterPing: Interval = .seconds(1)

  private final class Exchange: HTTP2Stream, OutgoingStream {
    let connectionDetails: ConnectionDetails
    @exclusivity(unchecked) var responseDelegate: (any ResponseDelegate)?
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
      connection.add(self)
      let submitted = connection.session?.submit(
        request: HeaderList(head, pool: connection.loop.blocks),
        hasBody: head.hasBody || head.kind.switchesProtocols, slot: slot)
      guard let submitted else { return connection.withdraw(self) }
      id = submitted
      connection.scheduleFlush()
    }

    override func sent(_ frame: Frame) {
      super.sent(frame)
      if frame.kind == .headers, headBytesSent == 0 { headBytesSent = frame.length }
    }

    override func receivedHeaders(_ frame: Frame, from connection: HTTP2Connection) throws(MessageError) {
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
      super.close()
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
  /// Whether the pool counts it among its idle connections.
  var isCountedIdle = false
  private var isRetired = false
  /// Set by a GOAWAY with HTTP_1_1_REQUIRED.
  private var serverAsksForHTTP1 = false
  /// Set from a PING until the server next says anything.
  private var silentSince: Instant?

  init(over link: EstablishedConnection, acceptsPushes: Bool, limits: OutgoingLimits, on loop: EventLoop) {
    verifiedParent = link.verifiedParent
    details = link.details
    verifiedServer = link.verifiedServer
    socket = link.socket
    idleTimeout = limits.idleTimeout
    super.init(
      .client, over: link.stream, headLimit: limits.headSize, largestWindow: Self.largestWindow,
      settings: [
        (NGHTTP2_SETTINGS_ENABLE_PUSH, acceptsPushes ? 1 : 0),
        (NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, Self.pushLimit),
      ], on: loop)
  }

  var isOpenAtServer: Bool { socket?.isOpenAtPeer ?? true }

  var hasRoom: Bool {
    guard !isRetired, session?.allowsRequests == true else { return false }
    if let silentSince, .now - silentSince > Self.patienceAfterPing { return false }
    return streams.count - pushCount
      < min(Self.streamLimit, session?.peerSetting(NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS) ?? 0)
  }

  func openStream() -> any OutgoingStream {
    Exchange(on: self)
  }

  /// Running streams go on to their end.
  func retire() {
    guard !isRetired else { return }
    isRetired = true
    watchForIdleness()
  }

  func probe(patience: Interval) {
    guard let silentSince else {
      silentSince = .now
      session?.ping()
      return scheduleFlush()
    }
    if .now - silentSince >= patience { abandon() }
  }

  override func headersBegan(in frame: Frame) {
    super.headersBegan(in: frame)
    guard frame.kind == .headers, let exchange = stream(frame.streamID) as? Exchange, !exchange.hasResponseBegun else {
      return
    }
    exchange.hasResponseBegun = true
    exchange.responseDelegate?.responseBegan()
  }

  override func received(_ frame: Frame) {
    silentSince = nil
    if frame.asksForHTTP1 { serverAsksForHTTP1 = true }
    if frame.kind == .pushPromise { return receivedPromise(frame) }
    guard frame.kind == .settings, let onReady = onReady.take() else { return super.received(frame) }
    watchForIdleness()
    onReady(nil)
  }

  override func ownerClosed(_ stream: HTTP2Stream) {
    watchForIdleness()
    guard !stream.hasReceivedEnd || !stream.hasFinished else { return }
    session?.reset(stream.id, with: stream.owesProtocolError ? NGHTTP2_PROTOCOL_ERROR : NGHTTP2_CANCEL)
    // A request that was given up without an answer may have met a connection that is dead.
    if !stream.isPush, (stream as? Exchange)?.hasResponseBegun == false, silentSince == nil {
      silentSince = .now
      session?.ping()
    }
    scheduleFlush()
  }

  override func streamDetached() {
    watchForIdleness()
    observer?.connectionHasRoom(self)
  }

  override func connectionClosed(_ failure: StreamFailure) {
    observer.take()?.connectionClosed(self)
    // Whatever a server says before its SETTINGS is not HTTP/2.
    onReady.take()?(hasHeardFromPeer ? .malformed(.http2) : failure)
  }

  override func timerFired() {
    if streamsInUse == 0 { abandon() }
  }

  private func receivedPromise(_ frame: Frame) {
    let pushed = Exchange(on: self)
    pushed.hasSentEnd = true
    pushed.finish(trailers: nil)
    add(pushed, as: frame.promisedID)
    guard let delegate = (stream(frame.streamID) as? Exchange)?.responseDelegate,
      let promise = try? block.takeRequest(endsStream: true)
    else { return pushed.close() }
    delegate.received(promise: promise, on: pushed)
  }

  /// A bad promise costs the promised stream, which nghttp2 resets, and not the response that it came with.
  override func receivedInvalid(_ frame: Frame) {
    if frame.kind != .pushPromise { super.receivedInvalid(frame) }
  }

  private func watchForIdleness() {
    guard streamsInUse == 0 else { return }
    timer.set(after: isRetired && streams.isEmpty ? .seconds(0) : idleTimeout, for: self, on: loop)
  }
}
