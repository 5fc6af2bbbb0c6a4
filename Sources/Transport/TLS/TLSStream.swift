package import SallyportWire

/// TLS over any other stream. Small writes are gathered into full records.
package final class TLSStream: Stream {
  package typealias Completion = (Result<TLSSession, HandshakeFailure>) -> Void

  /// The size beyond which room for a whole record is reserved at once. Doubling up to it would copy every byte again.
  private static let smallMessageSize = 2 << 10

  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  package var delegate: (any StreamDelegate)?

  private let loop: EventLoop
  private let lower: any Stream
  /// The TLS state, or nil after a failure or a close.
  private var engine: TLSEngine?
  private var onHandshake: Completion?
  private var awaitsClientFirstByte = false
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var plaintext: ByteQueue
  /// The length of the write that must be repeated, while a server's renegotiation blocks writing. Otherwise zero.
  private var stalledCount = 0
  private var isFlushDue = false
  private var hasInputEnded = false
  private var hasCloseNotify = false
  private var hasFinished = false

  package init(over lower: any Stream, on loop: EventLoop) {
    self.lower = lower
    self.loop = loop
    plaintext = ByteQueue(pool: loop.blocks)
    lower.delegate = self
  }

  package func accept(with profile: TLSServerProfile, completion: @escaping Completion) {
    awaitsClientFirstByte = true
    begin(TLSEngine(accepting: profile, output: lower), completion)
  }

  package func connect(
    to host: Host, with profile: TLSClientProfile, offer: TLSClientProfile.VersionOffer, protocols: [HTTPProtocol],
    completion: @escaping Completion
  ) {
    begin(TLSEngine(connectingTo: host, with: profile, offer: offer, protocols: protocols, output: lower), completion)
    if onHandshake != nil { continueHandshake() }
  }

  private var isStalled: Bool { stalledCount > 0 }
  package var isWritable: Bool { lower.isWritable && !isStalled }
  package var mayBeCutShort: Bool { hasInputEnded && !hasCloseNotify }
  package var bufferedBytes: Int { plaintext.capacity + lower.bufferedBytes }

  package func send(_ bytes: Bytes) {
    guard engine != nil, !hasFinished else { return }
    var offset = 0
    if !plaintext.isEmpty, !isStalled {
      offset = min(bytes.count, TLSEngine.recordSize - plaintext.count)
      if plaintext.count + offset > Self.smallMessageSize { plaintext.reserve(TLSEngine.recordSize) }
      plaintext.append(bytes.extracting(first: offset))
      if plaintext.count == TLSEngine.recordSize { encryptBuffered() }
    }
    let wholeRecords = (bytes.count - offset) / TLSEngine.recordSize * TLSEngine.recordSize
    if wholeRecords > 0, encrypt(bytes.extracting(offset..<offset + wholeRecords)) { offset += wholeRecords }
    plaintext.append(bytes.extracting(droppingFirst: offset))
    guard !plaintext.isEmpty, !isFlushDue else { return }
    isFlushDue = true
    loop.flushAtEndOfTurn(self)
  }

  package func finish(trailers: Fields?) {
    guard !hasFinished else { return }
    hasFinished = true
    encryptBuffered()
    if !isStalled { endOutput() }
  }

  package func pauseReading() { lower.pauseReading() }
  package func resumeReading() { lower.resumeReading() }

  package func close() {
    encryptBuffered()
    delegate = nil
    onHandshake = nil
    engine = nil
    lower.close()
  }

  private func begin(_ engine: TLSEngine?, _ completion: @escaping Completion) {
    self.engine = engine
    onHandshake = completion
    if engine == nil { fail(HandshakeFailure(.other, "cannot start TLS")) }
  }

  private func continueHandshake() {
    guard let engine else { return }
    switch engine.continueHandshake() {
    case .done:
      let session = engine.session
      engine.forgetClientCertificates()
      if session.isHTTP2 { engine.refuseLateCertificateRequests() }
      onHandshake.take()?(.success(session))
    case .needsInput: break
    case .closedByPeer: streamEnded(trailers: nil)
    case .failed(let failure): fail(failure)
    }
  }

  /// Returns false if the write is stalled. One that fails for good counts as done, since the read side reports the
  /// broken connection.
  private func encrypt(_ bytes: Bytes) -> Bool {
    if !isStalled, case .needsInput = engine?.encrypt(bytes) { stalledCount = bytes.count }
    return !isStalled
  }

  private func encryptBuffered() {
    guard !plaintext.isEmpty else { return }
    if encrypt(plaintext.bytes) { plaintext.removeAll() }
  }

  private func endOutput() {
    if onHandshake == nil { engine?.sendCloseNotify() }
    lower.finish(trailers: nil)
  }

  private func repeatStalledWrite() {
    let count = stalledCount
    stalledCount = 0
    guard encrypt(plaintext.bytes.extracting(first: count)) else { return }
    plaintext.removeFirst(count)
    encryptBuffered()
    if hasFinished, !isStalled { endOutput() }
    streamBecameWritable()
  }

  private func decrypt(with engine: TLSEngine) {
    var decrypted = ByteQueue(pool: loop.blocks)
    let progress = engine.decrypt(into: &decrypted)
    if !decrypted.isEmpty { delegate?.streamReceived(decrypted.bytes) }
    switch progress {
    case .done, .needsInput: break
    case .closedByPeer:
      hasCloseNotify = true
      streamEnded(trailers: nil)
    case .failed(let failure): fail(failure)
    }
  }

  private func fail(_ failure: HandshakeFailure, as streamFailure: StreamFailure? = nil) {
    engine = nil
    if let onHandshake = onHandshake.take() { return onHandshake(.failure(failure)) }
    delegate?.streamFailed(streamFailure ?? .tls(failure.detail))
  }
}

extension TLSStream: Flushable {
  package func flush() {
    isFlushDue = false
    encryptBuffered()
  }
}

extension TLSStream: StreamDelegate {
  package func streamReceived(_ bytes: Bytes) {
    guard let engine, !hasInputEnded else { return }
    if awaitsClientFirstByte, !bytes.isEmpty {
      awaitsClientFirstByte = false
      guard !bytes[0].isLetter else { return fail(HandshakeFailure(.plaintext, "the client spoke without TLS")) }
    }
    engine.withInput(bytes) {
      if onHandshake != nil { continueHandshake() }
      if onHandshake == nil, self.engine != nil { decrypt(with: engine) }
    }
    if isStalled, self.engine != nil { repeatStalledWrite() }
  }

  /// Ends the input, even without close_notify. Many servers send none, and HTTP's framing reveals truncation.
  package func streamEnded(trailers: Fields?) {
    guard onHandshake == nil else { return streamFailed(.closedEarly) }
    guard !hasInputEnded, engine != nil else { return }
    hasInputEnded = true
    delegate?.streamEnded(trailers: nil)
  }

  package func streamBecameWritable() {
    if isWritable { delegate?.streamBecameWritable() }
  }

  package func streamFailed(_ failure: StreamFailure) {
    guard engine != nil else { return }
    let cause: HandshakeFailure.Cause = awaitsClientFirstByte ? .probe : .closed
    fail(HandshakeFailure(cause, "the peer closed the connection during the handshake"), as: failure)
  }
}
