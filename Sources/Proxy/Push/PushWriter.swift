import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A stream that takes the place of a device that accepts no pushes: what is sent to it goes into the store. It also
/// expires the entry. It lives on one loop, and other threads reach it only by posting there.
final class PushWriter: IncomingStream, TimerDelegate, @unchecked Sendable {
  var delegate: (any StreamDelegate)?

  private let loop: EventLoop
  private let store: PushStore
  private var push: StoredPush?
  private var timer = Timer()
  private var announcedLength = 0
  private var receivedLength = 0
  private var hasFinished = false

  /// Adds an entry to the store, and fails if there is no room.
  init?(
    key: PushKey, promise: Fields, connection: ConnectionDetails, lifetime: Interval, in store: PushStore,
    on loop: EventLoop
  ) {
    self.loop = loop
    self.store = store
    let push = StoredPush(key, promise: promise, connection: connection) { loop.post { self.wake() } }
    guard store.offer(push) else { return nil }
    self.push = push
    timer.set(after: lifetime, for: self, on: loop)
  }

  var isWritable: Bool { push.map { store.state(of: $0).hasRoom } ?? false }

  func respond(_ head: ResponseHead) {
    // These answer only the conditions or the range of the promise.
    if [206, 304, 412, 416].contains(head.status), let push { return store.discard(push) }
    announcedLength = head.hasBody ? head.contentLength ?? 0 : 0
    append(.head(head))
  }

  func send(_ bytes: Bytes) {
    receivedLength += bytes.count
    append(.data(Array(bytes)))
  }

  func finish(trailers: Fields?) {
    hasFinished = true
    append(.end(trailers: trailers))
  }

  func close() {
    delegate = nil
    if let push, !hasFinished { store.discard(push) }
  }

  func pauseReading() {}
  func resumeReading() {}

  func timerFired() {
    if let push { store.discard(push, onlyIfOffered: true) }
  }

  private func append(_ piece: StoredPush.Piece) {
    if let push { store.append(piece, to: push, bodyLength: max(announcedLength, receivedLength)) }
  }

  private func wake() {
    loop.assertOnLoop()
    guard let push else { return }
    let (state, hasRoom) = store.state(of: push)
    if hasRoom { delegate?.streamBecameWritable() }
    guard state == .gone else { return }
    self.push = nil
    timer.cancel(on: loop)
    delegate?.streamFailed(.reset)
  }
}
