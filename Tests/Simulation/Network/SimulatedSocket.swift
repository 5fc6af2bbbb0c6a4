import Glibc
import SallyportTransport
import SallyportWire
import TestSupport

/// One end of an in-memory TCP connection. It has Linux's rules for buffers, FINs and resets, and libuv's for readiness.
final class SimulatedSocket: SocketHandle {
  /// How many writes at the start of a connection are never split or held back. They are the TLS handshake, whose
  /// session ticket has a random length that would otherwise make two runs of one seed differ.
  private static let wholeWrites = 2

  let local: SocketAddress
  let remote: SocketAddress
  /// While this is true, nothing arrives at this end, as when a cable is pulled.
  var dropsPackets = false {
    didSet { silentSince = dropsPackets ? network.clock.now : nil }
  }
  private(set) var isClosed = false
  /// The error of a reset or of a connection attempt, until a read or a write has reported it.
  private(set) var pendingError: SystemError?
  /// The bytes that are on their way to the peer.
  private(set) var unacknowledgedCount = 0
  /// All the bytes that `write` has taken.
  private(set) var writtenCount = 0

  private let number: Int
  private let network: SimulatedNetwork
  private let conditions: SimulatedNetwork.Conditions
  private var random: SeededGenerator
  private var peer: SimulatedSocket?
  private var isConnected = false
  private var inbox: [[UInt8]] = []
  private var inboxCount = 0
  private var hasReceivedFIN = false
  private var hasSentFIN = false
  private var isReset = false
  private var silentSince: Instant?
  private var writeCount = 0
  private var lastArrival = Instant(nanoseconds: 0)
  private var interest: Readiness = []
  private var observer: (any ReadinessObserver)?

  init(number: Int, local: SocketAddress, remote: SocketAddress, on network: SimulatedNetwork) {
    self.number = number
    self.local = local
    self.remote = remote
    self.network = network
    conditions = network.conditions
    random = SeededGenerator(seed: Int(network.random.next() >> 1))
  }

  var localAddress: SocketAddress? { local }
  var isReadable: Bool { inboxCount > 0 || isClosedByPeer }
  var isClosedByPeer: Bool { hasReceivedFIN || isReset }

  var silence: Interval { network.clock.now - (silentSince ?? peer?.silentSince ?? network.clock.now) }

  /// How many more bytes this direction holds.
  private var room: Int { conditions.bufferSize - unacknowledgedCount - (peer?.inboxCount ?? 0) }

  func watch(for interest: Readiness, observer: any ReadinessObserver) {
    guard !isClosed else { return }
    self.interest = interest
    self.observer = observer
  }

  func read(upTo length: Int, into queue: inout ByteQueue) throws(SystemError) {
    guard inboxCount > 0 else {
      if hasReceivedFIN { return }
      if let error = pendingError.take() { throw error }
      guard isReset else { throw SystemError(EAGAIN) }
      return
    }
    while let segment = inbox.first, queue.count < length {
      let count = min(segment.count, length - queue.count)
      queue.append(segment.span.extracting(first: count))
      inboxCount -= count
      if count == segment.count { inbox.removeFirst() } else { inbox[0].removeFirst(count) }
    }
  }

  func write(_ bytes: Bytes) throws(SystemError) -> Int {
    guard !isReset, !hasSentFIN else { throw pendingError.take() ?? SystemError(EPIPE) }
    writeCount += 1
    var count = bytes.count
    if writeCount > Self.wholeWrites || count > conditions.bufferSize + 4096 {
      count = min(count, room)
      guard count > 0 else { return 0 }
      if conditions.hasShortWrites, random.number(0...2) == 0 { count = random.number(1...count) }
      network.addToTrace(number, count)
    }

    let segment = Array(bytes.extracting(first: count))
    writtenCount += count
    unacknowledgedCount += count
    transmit { [self, peer] in
      guard peer?.dropsPackets == false else { return }
      unacknowledgedCount -= segment.count
      peer?.receive(segment, from: self)
    }
    return count
  }

  func finishWriting() {
    guard !hasSentFIN, !isReset else { return }
    hasSentFIN = true
    transmit { [peer] in
      if peer?.dropsPackets == false, peer?.isReset == false { peer?.hasReceivedFIN = true }
    }
  }

  /// Closing with input unread sends a reset, as asking for one does.
  func close(resetting: Bool) {
    precondition(!isClosed, "a socket was closed twice")
    network.addToTrace(number, resetting ? -1 : -2)
    if resetting || inboxCount > 0 { sendReset(to: peer) } else { finishWriting() }
    isClosed = true
    observer = nil
    inbox = []
    inboxCount = 0
    peer = nil
  }

  // MARK: For the network

  /// Runs `arrival` after the network's latency, and after all that this end has sent before.
  func transmit(_ arrival: @escaping () -> Void) {
    lastArrival = max(lastArrival, network.clock.now + .milliseconds(random.number(conditions.latency)))
    network.schedule(at: lastArrival, arrival)
  }

  /// Completes the TCP handshake with the accepting end.
  func pair(with server: SimulatedSocket) {
    server.isConnected = true
    guard !isClosed else { return server.receiveReset() }
    peer = server
    server.peer = self
    server.transmit { self.isConnected = true }
  }

  func connectFailed(with code: Int32) {
    pendingError = SystemError(code)
  }

  /// Makes the other end's kernel give up on this one, as it does when its keep-alives go unanswered.
  func missKeepAlives() {
    dropsPackets = true
    peer?.isReset = true
    peer?.pendingError = SystemError(ETIMEDOUT)
  }

  /// Tells the observer what the socket is ready for, and returns whether there was anything to tell.
  func reportReadiness() -> Bool {
    guard !interest.isEmpty, let observer else { return false }
    guard pendingError == nil else {
      interest = []
      observer.socketBecame(.failed)
      return true
    }
    guard isConnected else { return false }

    var readiness: Readiness = []
    if isReadable { readiness.insert(.readable) }
    if room > 0 || isReset { readiness.insert(.writable) }
    if isReset || (hasSentFIN && hasReceivedFIN) { readiness.insert(.hangUp) }
    readiness.formIntersection(interest)
    if !readiness.isEmpty { observer.socketBecame(readiness) }
    return !readiness.isEmpty
  }

  private func receive(_ segment: [UInt8], from sender: SimulatedSocket) {
    guard !isClosed else { return sendReset(to: sender) }
    guard !isReset else { return }
    inbox.append(segment)
    inboxCount += segment.count
  }

  private func sendReset(to other: SimulatedSocket?) {
    transmit { other?.receiveReset() }
  }

  /// What has arrived before a reset can still be read. A connection that has ended in both directions ignores one.
  private func receiveReset() {
    guard !dropsPackets, !isReset, !(hasSentFIN && hasReceivedFIN && unacknowledgedCount == 0) else { return }
    isReset = true
    pendingError = SystemError(hasReceivedFIN ? EPIPE : ECONNRESET)
  }
}
