import Glibc
package import SallyportWire

/// A TCP connection. A warm exchange costs it one read and one write, and no change to the poll set.
package final class Socket: Stream {
  private static let readSize = 128 << 10
  /// The queue size at which bytes are written without waiting for the turn's end, to learn early that the peer can't
  /// keep up.
  private static let batchSize = 192 << 10
  private static let bulkSize = 16 << 10

  /// The state of the sending direction. `finishing` lasts from `finish` until the queue is empty and the FIN is sent.
  private enum Output {
    case open, finishing, finished
    case broken(SystemError)
  }

  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  package var delegate: (any StreamDelegate)?
  package let remoteAddress: SocketAddress
  /// Called when the descriptor is really closed, which may be well after `close`.
  package var onRelease: (() -> Void)?

  let loop: EventLoop
  /// The number of bytes that the kernel has taken.
  private(set) var writtenCount = 0
  /// Whether the loop's `DeliveryMonitor` has it.
  var isMonitored = false
  private let handle: any SocketHandle
  /// Whether the descriptor is still open.
  private var isOpen = true
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var outbox: ByteQueue
  private var output: Output = .open
  private var isBlocked = false
  private var isPaused = false
  private var hasInputEnded = false
  private var isFlushDue = false
  private var onConnect: ((SystemError?) -> Void)?

  /// Takes over a socket of the loop's driver. With `onConnect`, the socket is still connecting, and that is called
  /// with the result.
  package init(
    _ handle: any SocketHandle, remoteAddress: SocketAddress, on loop: EventLoop,
    onConnect: ((SystemError?) -> Void)? = nil
  ) {
    self.handle = handle
    self.remoteAddress = remoteAddress
    self.loop = loop
    self.onConnect = onConnect
    outbox = ByteQueue(pool: loop.blocks)
    updateInterest()
  }

  package var localAddress: SocketAddress? { isOpen ? handle.localAddress : nil }
  package var isWritable: Bool { !isBlocked && isOpen }
  package var bufferedBytes: Int { outbox.capacity }

  /// Whether the peer has neither closed nor sent anything, as of now rather than as of the last poll.
  var isQuiet: Bool { isOpen && !handle.isReadable }
  /// Whether the peer has not closed, as of now.
  package var isOpenAtPeer: Bool { isOpen && !handle.isClosedByPeer }
  /// Whether anything has been sent, or queued to be.
  package var hasSentBytes: Bool { writtenCount > 0 || !outbox.isEmpty }
  var undeliveredCount: Int { isOpen ? outbox.count + handle.unacknowledgedCount : 0 }
  /// The number of bytes that the peer's kernel has acknowledged.
  var acknowledgedCount: Int { writtenCount - (isOpen ? handle.unacknowledgedCount : 0) }
  /// How long nothing has come from the peer.
  var silence: Interval { isOpen ? handle.silence : .seconds(0) }

  /// Whether bytes have been written beyond the first `count`, and the peer has acknowledged those but none after them.
  func isUnacknowledged(after count: Int) -> Bool {
    writtenCount > count && acknowledgedCount == count
  }

  package func send(_ bytes: Bytes) {
    loop.assertOnLoop()
    guard case .open = output, isOpen else { return }
    // Doubling its way up to a batch would copy every byte of a download once more.
    if !isBlocked, outbox.count >= Self.bulkSize { outbox.reserve(Self.batchSize) }
    outbox.append(bytes)
    guard !isBlocked else { return }
    if outbox.count >= Self.batchSize { writeOut() }
    scheduleFlush()
  }

  package func finish(trailers: Fields?) {
    guard case .open = output else { return }
    output = .finishing
    scheduleFlush()
  }

  /// Stops reading. The poll set changes only if the socket turns readable meanwhile, since most pauses end within the
  /// turn.
  package func pauseReading() {
    isPaused = true
  }

  package func resumeReading() {
    guard isPaused else { return }
    isPaused = false
    updateInterest()
  }

  package func close() {
    loop.assertOnLoop()
    delegate = nil
    onConnect = nil
    guard isOpen else { return }
    switch output {
    case .open, .broken:
      writeOut()
      release(resetting: true)
    case .finishing, .finished:
      delegate = LingeringClose(on: self)
      resumeReading()
      scheduleFlush()
    }
  }

  /// Resets the connection, frees the descriptor now, and tells the delegate. It must not be called from a delegate.
  package func abort(as failure: StreamFailure = .reset) {
    guard isOpen else { return }
    release(resetting: true)
    delegate?.streamFailed(failure)
  }

  /// Writes what the kernel takes now, and frees the descriptor, for a closed socket that need not linger.
  func stopLingering() {
    if isOpen { writeOut() }
    release(resetting: false)
  }

  func release(resetting: Bool) {
    guard isOpen else { return }
    isOpen = false
    handle.close(resetting: resetting)
    outbox.removeAll()
    onRelease.take()?()
  }

  private func scheduleFlush() {
    guard !isFlushDue else { return }
    isFlushDue = true
    loop.flushAtEndOfTurn(self)
  }

  private func writeOut() {
    guard !outbox.isEmpty else { return }
    do {
      let count = try handle.write(outbox.bytes)
      outbox.removeFirst(count)
      writtenCount += count
      if !isMonitored { loop.deliveryMonitor.watch(self) }
    } catch {
      outbox.removeAll()
      output = .broken(error)
    }
    if isBlocked == outbox.isEmpty {
      isBlocked.toggle()
      updateInterest()
    }
  }

  private func updateInterest() {
    var wanted: Readiness = isBlocked || onConnect != nil ? .writable : []
    if !isPaused, !hasInputEnded, onConnect == nil { wanted.insert(.readable) }
    if isOpen { handle.watch(for: wanted.isEmpty ? .hangUp : wanted, observer: self) }
  }

  /// Reads once, and returns whether bytes were delivered.
  private func readOnce() throws(SystemError) -> Bool {
    var input = ByteQueue(pool: loop.blocks)
    try handle.read(upTo: Self.readSize, into: &input)
    if !input.isEmpty { delegate?.streamReceived(input.bytes) }
    return !input.isEmpty
  }

  private func endInput() {
    hasInputEnded = true
    updateInterest()
    delegate?.streamEnded(trailers: nil)
    releaseIfDone()
  }

  private func releaseIfDone() {
    if case .finished = output, hasInputEnded { release(resetting: false) }
  }

  private var writeError: SystemError? {
    if case .broken(let error) = output { error } else { nil }
  }

  /// Closes the socket after an error. What the peer sent before its reset is still delivered, since it is often the
  /// response that explains the reset.
  private func fail(after error: SystemError?) {
    var cause = error
    do {
      while isOpen, !hasInputEnded, try readOnce() {}
      // The kernel reports a reset once, perhaps to a write that the delegate has just made. An end of input is the
      // peer's own only if no reset was reported before it.
      cause = cause ?? writeError
      if isOpen, !hasInputEnded, cause == nil || cause?.code == EPIPE { endInput() }
    } catch {
      cause = cause ?? error
    }
    if isOpen { delegate?.streamWillFail() }
    guard isOpen else { return }
    let isPeerLost = (cause ?? handle.pendingError)?.meansPeerIsLost == true
    release(resetting: false)
    delegate?.streamFailed(isPeerLost ? .peerLost : .reset)
  }
}

extension Socket: Flushable {
  package func flush() {
    isFlushDue = false
    guard isOpen else { return }
    if !isBlocked { writeOut() }
    switch output {
    case .broken(let error): return fail(after: error)
    case .finishing where outbox.isEmpty:
      output = .finished
      handle.finishWriting()
    default: break
    }
    releaseIfDone()
  }
}

extension Socket: ReadinessObserver {
  package func socketBecame(_ readiness: Readiness) {
    if let onConnect = onConnect.take() {
      updateInterest()
      return onConnect(handle.pendingError)
    }
    if readiness == .failed { return fail(after: nil) }
    // Both directions are shut and the rest waits to be read. That would be reported again and again.
    if readiness == .hangUp { handle.watch(for: [], observer: self) }
    if readiness.contains(.writable) {
      writeOut()
      scheduleFlush()
      if case .open = output, !isBlocked { delegate?.streamBecameWritable() }
    }
    loop.checkMemory()
    guard readiness.contains(.readable), isOpen else { return }
    guard !isPaused else { return updateInterest() }
    do {
      if let writeError { return fail(after: writeError) }
      if try !readOnce() { endInput() }
    } catch {
      if !error.isRetryable { fail(after: error) }
    }
  }
}
