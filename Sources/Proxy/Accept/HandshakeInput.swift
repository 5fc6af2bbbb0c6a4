import SallyportTransport
import SallyportWire

/// Holds what a device sends during its TLS handshake, until the `HandshakeQueue` has time for it.
///
/// It stands between the socket and TLS, and keeps reading. So a device that leaves while it waits is noticed, and
/// costs no cryptography.
final class HandshakeInput: StreamDelegate, HandshakeStep {
  /// The memory that OpenSSL holds for a handshake that has begun, beside what the client has sent.
  static let handshakeBytes = 64 << 10
  private static let bufferLimit = 16 << 10
  /// The most steps that have priority. A client that trickles its bytes would otherwise hold up all fresh handshakes.
  private static let prioritySteps = 8

  /// Why a hello is dropped before TLS has read it.
  enum DropReason {
    case deviceLeft
    /// Its address has its share of the hellos that wait.
    case overShare
  }

  private let host: IPRange
  private let socket: Socket
  private let tls: TLSStream
  private let queue: HandshakeQueue
  private let slot: ConnectionSlot
  private var onDrop: ((DropReason) -> Void)?
  private var inbox: ByteQueue
  private var memoryCharge: MemoryCharge
  /// Whether the socket's input has ended while bytes were waiting.
  private var hasEnded = false
  private var place: HandshakeQueue.Place?
  private var stepCount = 0

  /// Takes the socket's input. `onDrop` must close the connection.
  init(
    from socket: Socket, to tls: TLSStream, at address: IPAddress, slot: ConnectionSlot, on worker: Worker,
    onDrop: @escaping (DropReason) -> Void
  ) {
    self.socket = socket
    self.tls = tls
    self.slot = slot
    self.onDrop = onDrop
    host = IPRange(ofHostAt: address)
    queue = worker.handshakes
    inbox = ByteQueue(pool: worker.loop.blocks)
    memoryCharge = MemoryCharge(pool: worker.loop.blocks)
    socket.delegate = self
  }

  var bufferedBytes: Int { inbox.capacity + memoryCharge.bytes }
  private var isQueued: Bool { place != nil }
  private var hasBegun: Bool { socket.hasSentBytes }

  /// Leaves the queue and the stream, when the handshake has ended in any way.
  func detach() {
    place.take()?.leave()
    onDrop = nil
    inbox.removeAll()
    memoryCharge.set(to: 0)
    slot.setWaiting(false)
    if socket.delegate === self { socket.delegate = tls }
  }

  /// Gives TLS all that has arrived.
  func step() {
    place.take()?.leave()
    guard hasBegun || socket.isOpenAtPeer else { return drop(.deviceLeft) }
    stepCount += 1
    slot.setWaiting(false)
    socket.resumeReading()
    let bytes = inbox.take()
    memoryCharge.set(to: max(memoryCharge.bytes, Self.handshakeBytes) + bytes.count)
    tls.streamReceived(bytes.bytes)
    if hasEnded { tls.streamEnded(trailers: nil) }
  }

  func streamReceived(_ bytes: Bytes) {
    // Plaintext is refused without any cryptography, and so need not wait.
    guard stepCount > 0 || isQueued || !bytes[0].isLetter else { return tls.streamReceived(bytes) }
    inbox.append(bytes)
    if inbox.count >= Self.bufferLimit { socket.pauseReading() }
    guard !isQueued else { return }
    if !hasBegun {
      // One address must not fill the room for unauthenticated connections, or its newcomers would evict everybody's.
      guard FairShare.admits(held: queue.freshCount(from: host), free: slot.unauthenticatedRoom + 1) else {
        return drop(.overShare)
      }
      slot.setWaiting(true)
    }
    place = queue.append(self, from: host, hasPriority: hasBegun && stepCount < Self.prioritySteps)
  }

  /// A client may send its last flight, its request and its FIN together, so only a fresh handshake ends here.
  func streamEnded(trailers: Fields?) {
    guard isQueued else { return tls.streamEnded(trailers: trailers) }
    if hasBegun { hasEnded = true } else { drop(.deviceLeft) }
  }

  /// What came before a reset is still read. It may be a request, or the alert that says why the client gave up.
  func streamWillFail() {
    if isQueued, hasBegun { step() }
  }

  func streamFailed(_ failure: StreamFailure) {
    if isQueued { drop(.deviceLeft) } else { tls.streamFailed(failure) }
  }

  func streamBecameWritable() {}

  private func drop(_ reason: DropReason) {
    onDrop.take()?(reason)
  }
}
