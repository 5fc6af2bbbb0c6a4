import SallyportWire

/// The server's end of an HTTP/1 connection.
package final class HTTP1IncomingConnection: HTTP1Connection, IncomingConnection, WaitingReader {
  /// Up to this much of an unwanted body is read and dropped, so that a client can retry on the same connection.
  private static let discardLimit = 1 << 20
  /// How long we may stay silent after a client's FIN before probing whether it is still reading or has gone.
  private static let halfCloseProbeDelay: Interval = .milliseconds(750)

  private final class HTTP1IncomingStream: HTTP1Stream, IncomingStream {
    func respond(_ head: ResponseHead) {
      (connection as? HTTP1IncomingConnection)?.respond(head)
    }
  }

  private let headTimeout: Interval
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var handler: (any RequestHandler)?
  private var headStart: Instant?
  private var isDraining = false
  /// Whether its next request waits for the loop's `RequestIntake`.
  private var isWaitingForTurn = false

  private var method: Method = .get
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var options: ConnectionOptions = .closing
  private var awaitsContinue = false
  /// Whether a CONNECT or Upgrade waits for its response. What follows the head is not HTTP if the response accepts it,
  /// and can't be trusted to be HTTP if it does not.
  private var awaitsSwitch = false
  private var bytesFollowedRequest = false
  /// Whether the "H" with which the next head starts has been sent ahead of it.
  private var hasSentFirstByte = false
  /// The body bytes that had been sent when the half-close timer was set, or nil if it is not set.
  private var bytesSentAtLastTimer: Int?

  package init(over transport: any Stream, limits: IncomingLimits, handler: any RequestHandler, on loop: EventLoop) {
    self.handler = handler
    headTimeout = limits.headTimeout
    super.init(over: transport, headLimit: limits.headSize, on: loop)
    timer.set(after: handler.idleTimeout, for: self, on: loop)
  }

  package func drain() {
    isDraining = true
    if stream == nil, headStart == nil, input == .head { awaitNextRequest() }
  }

  package func stalledCount(includingWaiting: Bool) -> Int {
    isPaused || !transport.isWritable || (includingWaiting && stream != nil) ? 1 : 0
  }

  /// Whether to read the next request. A client that reads no responses gets no more of them.
  override var canReadHead: Bool { transport.isWritable && !isWaitingForTurn }

  func resumeRequests() {
    isWaitingForTurn = false
    transport.resumeReading()
    flush()
  }

  override func readHead(_ bytes: Bytes) throws(MessageError) -> Int? {
    // RFC 9112 §2.2: old clients send an empty line after a body.
    if bytes[0] == .carriageReturn || bytes[0] == .lineFeed { return 1 }
    let isNew = headStart == nil
    guard !isNew || loop.requestIntake.admit() else {
      isWaitingForTurn = true
      loop.requestIntake.wait(self, of: handler?.user, on: loop)
      return nil
    }
    let start = headStart ?? .now
    headStart = start
    defer { if isNew, headStart != nil { timer.set(after: headTimeout, for: self, on: loop) } }
    guard bytes[0].isVisible else { throw .startLine }

    switch try scanner.scan(bytes, limit: headLimit) {
    case .incomplete: return nil
    case .firstLine(let length):
      _ = try RequestHead.parse(bytes.extracting(first: length))
      return nil
    case .complete(let length):
      let (request, requestOptions) = try RequestHead.parse(bytes.extracting(first: length))
      options = requestOptions
      method = request.method
      headStart = nil
      awaitsContinue = request.fields.contains(.expect)
      awaitsSwitch = request.kind.switchesProtocols
      bytesFollowedRequest = length < bytes.count
      if awaitsSwitch, !request.hasBody { input = .waiting } else { beginBody(options.framing) }
      handler?.handle(request, on: HTTP1IncomingStream(on: self), since: start)
      return length
    }
  }

  override func messageEnded(bytesFollow: Bool) {
    bytesFollowedRequest = bytesFollow
    if stream == nil { awaitNextRequest() }
  }

  override func peerFinished() {
    guard !awaitsSwitch, !decoder.endsWithConnection, bytesSentAtLastTimer == nil else { return }
    bytesSentAtLastTimer = stream?.bodyBytesSent
    timer.set(after: Self.halfCloseProbeDelay, for: self, on: loop)
  }

  override func exchangeEnded() {
    // Only a reset shows that a body is cut short when a close is what would end it.
    guard isOutputComplete, options.keepsAlive else { return close(gracefully: output != .untilClose) }
    beginOutput(nil)
    bytesSentAtLastTimer = nil
    if input == .waiting {
      awaitNextRequest()
    } else if canDiscardRestOfBody {
      timer.set(after: headTimeout, for: self, on: loop)
    } else {
      return close(gracefully: true)
    }
    continueReading()
  }

  package override func streamFailed(_ failure: StreamFailure) {
    fail(failure)
  }

  override func fail(_ failure: StreamFailure) {
    options.keepsAlive = false
    if input == .head, case .malformed(let error) = failure { return report(.malformed(error)) }
    super.fail(failure)
  }

  override func close(gracefully: Bool) {
    guard let handler = handler.take() else { return }
    super.close(gracefully: gracefully)
    handler.connectionClosed()
  }

  package override func timerFired() {
    guard !isWaitingForTurn else { return awaitNextRequest() }
    guard let stream else {
      if headStart == nil { close(gracefully: true) } else { report(.timedOut) }
      return
    }
    guard let bytesSent = bytesSentAtLastTimer else { return }
    guard stream.bodyBytesSent > bytesSent || !transport.isWritable else { return probeClient() }
    bytesSentAtLastTimer = nil
    peerFinished()
  }

  /// Finds out whether a half-closed client is still there. Only a write can tell, since a client that has gone answers
  /// it with a reset. So this sends a byte that is right whatever comes next. A body without chunks has no such byte,
  /// and must rely on TCP keep-alive.
  private func probeClient() {
    if output == .chunked {
      // A leading zero of the next chunk's size.
      write { $0.append("0") }
    } else if output == nil, !isOutputComplete {
      write { $0.append("H") }
      hasSentFirstByte = true
    }
  }

  private var canDiscardRestOfBody: Bool {
    guard input == .body, let remaining = decoder.remainingLength else { return false }
    return remaining == 0 || (remaining <= Self.discardLimit && !awaitsContinue)
  }

  private func awaitNextRequest() {
    guard let handler else { return }
    input = .head
    timer.set(after: isDraining ? Self.drainGracePeriod : handler.idleTimeout, for: self, on: loop)
  }

  private func report(_ fault: RequestFault) {
    input = .dropped
    method = .get
    options = .closing
    awaitsSwitch = false
    handler?.handle(fault, on: HTTP1IncomingStream(on: self), since: headStart.take() ?? .now)
  }

  private func respond(_ head: ResponseHead) {
    if head.isInterim {
      guard !options.isHTTP10 else { return }
      if head.status == 100 { awaitsContinue = false }
    } else if awaitsSwitch {
      // After a CONNECT, only a challenge invites another try. Other refusals can take long enough for payload to be sent.
      let mayRetry = method != .connect || head.status == 407
      if !mayRetry || bytesFollowedRequest || !inbox.isEmpty || input == .body { options.keepsAlive = false }
    } else if input == .body, !head.isSuccess, !canDiscardRestOfBody {
      options.keepsAlive = false
    }

    if isDraining { options.keepsAlive = false }
    var framing: Framing?
    write { text in
      framing = head.encode(answering: method, options: &options, into: &text)
      if hasSentFirstByte { text.removeFirst(1) }
    }
    hasSentFirstByte = false
    guard !head.isInterim else { return }
    beginOutput(framing)
    if awaitsSwitch, head.opensTunnel(for: method) { switchInput() }
    awaitsSwitch = false
  }
}
