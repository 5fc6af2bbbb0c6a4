import SallyportMetrics
import SallyportWire

/// The client's end of an HTTP/1.1 connection.
final class HTTP1OutgoingConnection: HTTP1Connection, OutgoingConnection {
  /// How long a request must have gone unanswered, when its owner gives up, to cast doubt on the connection.
  private static let suspiciousWaitInMilliseconds: UInt64 = 500

  private final class HTTP1OutgoingStream: HTTP1Stream, OutgoingStream {
    let connectionDetails: ConnectionDetails
    #if !DEBUG
      @exclusivity(unchecked)
    #endif
    var responseDelegate: (any ResponseDelegate)?
    var headBytesSent = 0
    #if !DEBUG
      @exclusivity(unchecked)
    #endif
    var headBytesReceived = 0

    init(on connection: HTTP1OutgoingConnection) {
      connectionDetails = connection.details
      super.init(on: connection)
    }

    var verifiedServer: VerifiedServer? { (connection as? HTTP1OutgoingConnection)?.verifiedServer }
    var verifiedParent: VerifiedServer? { (connection as? HTTP1OutgoingConnection)?.verifiedParent }

    var wireCounts: ByteCounts {
      var counts = ByteCounts()
      counts.requestHeaderBytesSent = headBytesSent
      counts.requestBodyBytesSent = bodyBytesSent
      counts.responseHeaderBytesReceived = headBytesReceived
      counts.responseBodyBytesReceived = bodyBytesReceived
      return counts
    }

    func request(_ head: RequestHead) {
      headBytesSent = (connection as? HTTP1OutgoingConnection)?.send(head) ?? 0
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
  /// The `turnTime` at which the last exchange ended, or zero before that.
  private(set) var idleSince: UInt64 = 0

  private let socket: Socket?
  private let parent: ParentProxy?
  private let idleTimeout: Interval
  private var exchange: HTTP1OutgoingStream?
  private var method: Method = .get
  private var askedToUpgrade = false
  private var hasResponseBegun = false
  private var isReusable = false
  /// The server's idle timeout, from the last response's `Keep-Alive`.
  private var serverIdleSeconds: Int?
  private var writtenBeforeRequest = 0
  /// The `turnTime` of a request on a connection that was used before, until its response begins.
  private var unansweredSince: UInt64?

  /// Starts HTTP/1.1 on a connection. With a `parent`, requests are written for that proxy to forward.
  init(
    over established: EstablishedConnection, to parent: ParentProxy? = nil, limits: OutgoingLimits, on loop: EventLoop
  ) {
    self.parent = parent
    verifiedParent = established.verifiedParent
    details = established.details
    verifiedServer = established.verifiedServer
    socket = established.socket
    idleTimeout = limits.idleTimeout
    super.init(over: established.stream, headLimit: limits.headSize, on: loop)
  }

  var isQuiet: Bool { socket?.isQuiet ?? true }

  func openStream() -> any OutgoingStream {
    let exchange = HTTP1OutgoingStream(on: self)
    self.exchange = exchange
    hasResponseBegun = false
    isReusable = false
    return exchange
  }

  func retire() {
    if stream == nil { close(gracefully: true) }
  }

  func closeAtOnce() {
    retire()
    socket?.stopLingering()
  }

  override func readHead(_ bytes: Bytes) throws(MessageError) -> Int? {
    // Bytes that nobody asked for would become somebody's response.
    guard let exchange, exchange.headBytesSent > 0 else { throw .startLine }
    if bytes[0] == .carriageReturn || bytes[0] == .lineFeed, exchange.headBytesReceived < headLimit {
      exchange.headBytesReceived += 1
      return 1
    }
    if !hasResponseBegun {
      hasResponseBegun = true
      unansweredSince = nil
      exchange.responseDelegate?.responseBegan()
    }
    guard bytes.count < 5 || bytes.starts(ignoringCaseWith: "http/") else { throw .startLine }
    guard case .complete(let length) = try scanner.scan(bytes, limit: headLimit) else { return nil }

    let (head, options) = try ResponseHead.parse(bytes.extracting(first: length), answering: method)
    guard head.status != 101 || askedToUpgrade else { throw .unrequestedUpgrade }
    exchange.headBytesReceived += length
    if !head.isInterim {
      isReusable = options.keepsAlive && options.idleSeconds != 0
      serverIdleSeconds = options.idleSeconds
      beginBody(options.framing, isOfResponse: true)
      if head.opensTunnel(for: method) { switchOutput() }
    }
    exchange.responseDelegate?.received(head)
    return length
  }

  override func messageEnded(bytesFollow: Bool) {
    if bytesFollow || decoder.hasSeenBareLineFeed { isReusable = false }
  }

  override func fail(_ failure: StreamFailure) {
    guard exchange?.headBytesSent != 0 else { return super.fail(.unprocessed) }
    let isUnsent = !hasResponseBegun && socket?.writtenCount == writtenBeforeRequest
    super.fail(isUnsent && failure.isAbruptClose ? .unprocessed : failure)
  }

  override func exchangeEnded() {
    exchange = nil
    if let since = unansweredSince.take(),
      transportEnd != nil || loop.driver.turnTime - since >= Self.suspiciousWaitInMilliseconds
    {
      observer?.connectionWentSilent(at: since)
    }
    guard input == .waiting, isOutputComplete else { return close(gracefully: false) }
    guard isReusable, inbox.isEmpty, transportEnd == nil, let observer else { return close(gracefully: true) }
    input = .head
    transport.resumeReading()
    idleSince = loop.driver.turnTime
    timer.set(after: timeToKeepIdle, for: self, on: loop)
    observer.connectionHasRoom(self)
  }

  override func close(gracefully: Bool) {
    super.close(gracefully: gracefully)
    observer.take()?.connectionClosed(self)
  }

  override func timerFired() {
    guard stream != nil else { return retire() }
    guard unansweredSince != nil, let socket, socket.isUnacknowledged(after: writtenBeforeRequest) else { return }
    socket.abort(as: .peerLost)
  }

  /// How long the connection may idle. It ends before the server's own timeout, since a request that crosses the
  /// server's close is lost.
  private var timeToKeepIdle: Interval {
    guard let seconds = serverIdleSeconds, seconds <= idleTimeout.nanoseconds / 1_000_000_000 else {
      return idleTimeout
    }
    return seconds == 1 ? .milliseconds(500) : .seconds(seconds - 1)
  }

  /// Sends a request's head, and returns its length.
  private func send(_ head: RequestHead) -> Int {
    var framing: Framing?
    writtenBeforeRequest = socket?.writtenCount ?? 0
    if idleSince > 0 {
      unansweredSince = loop.driver.turnTime
      timer.set(after: Self.acknowledgementTimeout, for: self, on: loop)
    }
    let length = write { output in
      framing = parent?.authorize(head).encode(forProxy: true, into: &output) ?? head.encode(into: &output)
    }
    method = head.method
    askedToUpgrade = head.upgrade != nil
    // Nothing follows a request to switch protocols until the server agrees.
    let awaitsSwitch = (askedToUpgrade && !head.hasBody) || method == .connect
    beginOutput(awaitsSwitch ? nil : framing)
    isOutputComplete = awaitsSwitch
    return length
  }
}
