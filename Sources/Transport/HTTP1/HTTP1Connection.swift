import SallyportMetrics
package import SallyportWire

/// The base of both ends of an HTTP/1 connection: one exchange at a time, its bodies, and back-pressure. The subclasses
/// read and write the heads.
package class HTTP1Connection: StreamDelegate, Flushable, TimerDelegate {
  /// The state of the receiving direction.
  enum Input {
    case head, body
    /// The message is complete, or waits for a switch of protocols. Further bytes are kept for later.
    case waiting
    /// The connection has failed or closed, and further bytes are discarded.
    case dropped
  }

  let loop: EventLoop
  let transport: any Stream
  let headLimit: Int
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var timer = Timer()
  var stream: HTTP1Stream?

  var input: Input = .head
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var scanner = HeadScanner()
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private(set) var decoder: BodyDecoder
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private(set) var inbox: ByteQueue
  /// How the transport's input ended, if it has. This takes effect once the inbox has been delivered.
  private(set) var transportEnd: Result<Void, StreamFailure>?
  /// A failure that followed the clean end, and waits for that to be delivered.
  private var lateFailure: StreamFailure?
  private(set) var isPaused = false
  private var isFlushDue = false

  /// The framing of the body being sent, with the length that is left. It is nil outside a body.
  private(set) var output: Framing?
  var isOutputComplete = false
  // These are set when a 101 has come before the end of the request's body, which is still HTTP.
  private var switchesInputAfterBody = false
  private var switchesOutputAfterBody = false

  init(over transport: any Stream, headLimit: Int, on loop: EventLoop) {
    self.loop = loop
    self.transport = transport
    self.headLimit = headLimit
    decoder = BodyDecoder(.length(0), trailerLimit: headLimit)
    inbox = ByteQueue(pool: loop.blocks)
    transport.delegate = self
  }

  package final var bufferedBytes: Int { inbox.capacity + transport.bufferedBytes }

  // MARK: For the subclasses to define

  var canReadHead: Bool { true }
  /// Parses a head. Returns how many bytes it used, or nil if it needs more.
  func readHead(_ bytes: Bytes) throws(MessageError) -> Int? { nil }
  func messageEnded(bytesFollow: Bool) {}
  /// The peer has finished sending, after a complete message.
  func peerFinished() {}
  /// The owner has closed the stream.
  func exchangeEnded() {}
  package func timerFired() {}

  func fail(_ failure: StreamFailure) {
    input = .dropped
    guard let stream else { return close(gracefully: true) }
    stream.delegate?.streamFailed(failure)
  }

  func close(gracefully: Bool) {
    input = .dropped
    timer.cancel(on: loop)
    if gracefully { transport.finishAndClose() } else { transport.close() }
  }

  // MARK: Receiving

  final func beginBody(_ framing: Framing, isOfResponse: Bool = false) {
    decoder = BodyDecoder(framing, trailerLimit: headLimit, isOfResponse: isOfResponse)
    input = .body
  }

  /// Passes on all that follows the request as it is, for a tunnel or another protocol.
  final func switchInput() {
    switchesInputAfterBody = input == .body
    guard input == .waiting else { return }
    beginBody(.untilClose)
    continueReading()
  }

  final func setPaused(_ isPaused: Bool) {
    guard isPaused != self.isPaused else { return }
    self.isPaused = isPaused
    if !isPaused { continueReading() }
  }

  /// Resumes with the buffered input, from the loop rather than from inside the caller.
  final func continueReading() {
    transport.resumeReading()
    guard !isFlushDue, !inbox.isEmpty || transportEnd != nil || input == .body else { return }
    isFlushDue = true
    loop.flushAtEndOfTurn(self)
  }

  package final func flush() {
    isFlushDue = false
    var buffered = inbox.take()
    buffered.removeFirst(consume(buffered.bytes))
    inbox = buffered
    updateInputState()
  }

  package final func streamReceived(_ bytes: Bytes) {
    guard inbox.isEmpty else {
      inbox.append(bytes)
      return flush()
    }
    let used = consume(bytes)
    inbox.append(bytes.extracting(droppingFirst: used))
    updateInputState()
  }

  package final func streamEnded(trailers: Fields?) {
    transportEnd = .success(())
    flush()
  }

  package func streamFailed(_ failure: StreamFailure) {
    // A clean end that came first still ends a body that has no other framing.
    if transportEnd == nil || input != .body { transportEnd = .failure(failure) } else { lateFailure = failure }
    flush()
  }

  package func streamBecameWritable() {
    if let stream { stream.delegate?.streamBecameWritable() } else { continueReading() }
  }

  /// Parses and delivers as much as it can, and returns how many bytes it used.
  private func consume(_ bytes: Bytes) -> Int {
    var offset = 0
    do {
      while true {
        switch input {
        case .head:
          guard offset < bytes.count, canReadHead, let length = try readHead(bytes.extracting(droppingFirst: offset))
          else { return offset }
          offset += length
        case .body:
          guard !isPaused, try readBody(bytes, at: &offset) else { return offset }
        case .waiting: return offset
        case .dropped: return bytes.count
        }
      }
    } catch {
      fail(.malformed(error))
      return bytes.count
    }
  }

  /// Delivers the next part of the body, and returns whether there may be more.
  private func readBody(_ bytes: Bytes, at offset: inout Int) throws(MessageError) -> Bool {
    let start = offset
    let step = try decoder.decode(bytes, at: &offset)
    stream?.bodyBytesReceived += offset - start
    switch step {
    case .data(let range): stream?.delegate?.streamReceived(bytes.extracting(range))
    case .end(let trailers): endBody(trailers: trailers, bytesFollow: offset < bytes.count)
    case .needMore: return false
    }
    return true
  }

  private func endBody(trailers: Fields?, bytesFollow: Bool) {
    input = .waiting
    if switchesInputAfterBody { switchInput() } else { messageEnded(bytesFollow: bytesFollow) }
    stream?.delegate?.streamEnded(trailers: trailers)
  }

  /// Applies back-pressure, and acts on the transport's end once that is due. While nothing is buffered, the transport
  /// stays watched even during a wait, so that a peer that closes is noticed.
  private func updateInputState() {
    let isWaiting = input == .waiting || (input == .body && isPaused) || (input == .head && !canReadHead)
    if isWaiting, !inbox.isEmpty || (input == .body && decoder.remainingLength != 0) { transport.pauseReading() }

    switch (transportEnd, input) {
    case (nil, _), (_, .dropped): break
    case (.failure(let failure), .waiting): fail(failure)
    case (.success, .waiting): peerFinished()
    case _ where isWaiting: break
    case (.success, .body) where decoder.endsWithConnection:
      stream?.mayBeCutShort = transport.mayBeCutShort
      endBody(trailers: nil, bytesFollow: false)
    case (.success, _): fail(.closedEarly)
    case (.failure(let failure), _): fail(failure)
    }
    if input == .waiting, let failure = lateFailure.take() { fail(failure) }
  }

  // MARK: Sending

  /// Sends what `encode` writes, and returns its length.
  @discardableResult final func write(_ encode: (inout ByteQueue) -> Void) -> Int {
    var text = ByteQueue(pool: loop.blocks)
    encode(&text)
    transport.send(text.bytes)
    return text.count
  }

  final func beginOutput(_ framing: Framing?) {
    output = framing
    isOutputComplete = false
  }

  /// Sends all that follows the request as it is, for a tunnel or another protocol.
  final func switchOutput() {
    switchesOutputAfterBody = output != nil
    if output == nil { beginOutput(.untilClose) }
  }

  /// Sends part of a body, and returns how many bytes went on the wire. Bytes beyond a declared length are dropped,
  /// since they would be read as the next message.
  final func sendBody(_ bytes: Bytes) -> Int {
    switch output {
    case .length(let remaining):
      output = .length(remaining - min(remaining, bytes.count))
      transport.send(bytes.extracting(first: remaining))
      return min(remaining, bytes.count)
    case .chunked where !bytes.isEmpty:
      let sizeLine = write {
        $0.append(number: bytes.count, radix: 16)
        $0.append("\r\n")
      }
      transport.send(bytes)
      return sizeLine + bytes.count + write { $0.append("\r\n") }
    case .untilClose:
      transport.send(bytes)
      return bytes.count
    case .chunked, nil:
      return 0
    }
  }

  /// Ends the body, and returns how many bytes went on the wire.
  final func finishBody(trailers: Fields?) -> Int {
    guard let framing = output.take() else { return 0 }
    isOutputComplete = framing.length ?? 0 == 0
    if framing == .untilClose { transport.finish(trailers: nil) }
    if switchesOutputAfterBody { switchOutput() }
    return framing == .chunked ? write { (trailers ?? Fields()).encodeAsLastChunk(into: &$0) } : 0
  }

  final func detachStream() {
    stream = nil
    isPaused = false
    exchangeEnded()
  }
}
