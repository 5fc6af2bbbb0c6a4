import SallyportTransport
import SallyportWire
import Synchronization

/// The pushes that their device could not take, kept for its next request on any worker. Each is used once.
package final class PushStore: Sendable {
  package struct Statistics {
    package var received = 0
    package var relayed = 0
    package var used = 0
    package var wasted = 0
    package var storedBytes = 0
  }

  /// The result of reading a claimed push.
  enum ReadResult {
    case piece(StoredPush.Piece)
    case nothingYet
    /// The push was discarded or does not fit. If its head has not been read, the request can still go to the server.
    case gone
  }

  private struct Contents {
    var byKey: [PushKey: StoredPush] = [:]
    var bySerial: [Int: StoredPush] = [:]
    var serials: Range<Int> = 0..<0
    var statistics = Statistics()
  }

  /// The buffer of a push that a request is waiting for. Such a push is streamed with back-pressure, and the limit on
  /// an entry's size does not apply.
  private static let streamingBuffer = 256 << 10

  private let capacity: Int
  private let entryLimit: Int
  private let contents = Locked(Contents())
  private let hasOffers = Atomic(false)

  init(capacity: Int, entryLimit: Int) {
    self.capacity = capacity
    self.entryLimit = min(entryLimit, capacity)
  }

  /// Whether no push is on offer. It takes no lock, since every request asks.
  var isEmpty: Bool { !hasOffers.load(ordering: .acquiring) }
  package var statistics: Statistics { contents.withLock { $0.statistics } }

  func count(_ counter: WritableKeyPath<Statistics, Int>) {
    contents.withLock { $0.statistics[keyPath: counter] += 1 }
  }

  // MARK: Writing

  /// Adds a push, and returns whether there was room. It replaces an earlier push for the same key.
  func offer(_ push: StoredPush) -> Bool {
    mutate { contents in
      guard push.byteCount <= capacity, makeRoom(for: push.byteCount, in: &contents) else { return false }
      if let earlier = contents.byKey[push.key] { discard(earlier, from: &contents) }
      push.serial = contents.serials.upperBound
      contents.serials = contents.serials.lowerBound..<push.serial + 1
      contents.byKey[push.key] = push
      contents.bySerial[push.serial] = push
      contents.statistics.storedBytes += push.byteCount
      return true
    }
  }

  /// Adds a piece to a push. `bodyLength` is all that has arrived of the body, or more if the head announces more.
  func append(_ piece: StoredPush.Piece, to push: StoredPush, bodyLength: Int) {
    mutate { contents in
      guard push.state != .gone else { return }
      guard bodyLength <= entryLimit || push.wakeReader != nil else { return discard(push, from: &contents) }
      contents.statistics.storedBytes -= push.byteCount
      push.append(piece)
      contents.statistics.storedBytes += push.byteCount
      _ = makeRoom(for: 0, in: &contents)
      push.wakeReader?()
    }
  }

  func state(of push: StoredPush) -> (state: StoredPush.State, hasRoom: Bool) {
    contents.withLock { _ in
      let isBacklogged = push.wakeReader != nil && !push.pieces.isEmpty && push.byteCount >= Self.streamingBuffer
      return (push.state, push.state != .gone && !isBacklogged)
    }
  }

  func discard(_ push: StoredPush, onlyIfOffered: Bool = false) {
    mutate { if push.state == .offered || !onlyIfOffered { discard(push, from: &$0) } }
  }

  func invalidate(_ key: PushKey) {
    mutate { if let push = $0.byKey[key] { discard(push, from: &$0) } }
  }

  // MARK: Reading

  /// Reserves the push for a request with these headers, unless it is known not to fit.
  func claim(_ key: PushKey, for request: Fields) -> StoredPush? {
    contents.withLock { contents in
      guard let push = contents.byKey[key], push.wakeReader == nil,
        push.head?.isSameVariant(for: push.promise, and: request) ?? true
      else { return nil }
      push.wakeReader = {}
      return push
    }
  }

  /// Calls `wake` now, and whenever there may be more to read of a claimed push.
  func follow(_ push: StoredPush, wake: @escaping @Sendable () -> Void) {
    contents.withLock { _ in push.wakeReader = wake }
    wake()
  }

  /// Reads the next piece. The first one, a head that fits the request, takes the push out of the store.
  func read(_ push: StoredPush, for request: Fields) -> ReadResult {
    mutate { contents in
      guard push.state != .gone else { return .gone }
      if push.state == .offered, let head = push.head {
        guard head.isSameVariant(for: push.promise, and: request) else { return .gone }
        withdraw(push, from: &contents)
        push.state = .taken
        contents.statistics.used += 1
      }
      let before = push.byteCount
      guard let piece = push.removeFirst() else { return .nothingYet }
      contents.statistics.storedBytes -= before - push.byteCount
      if before >= Self.streamingBuffer { push.wakeWriter() }
      return .piece(piece)
    }
  }

  /// Ends a claim. A push of which nothing was read stays for the next request.
  func release(_ push: StoredPush) {
    mutate { contents in
      push.wakeReader = nil
      if push.state == .offered { push.wakeWriter() } else { discard(push, from: &contents) }
    }
  }

  // MARK: Under the lock

  private func mutate<Result>(_ body: (inout Contents) -> Result) -> Result {
    contents.withLock { contents in
      defer { hasOffers.store(!contents.byKey.isEmpty, ordering: .releasing) }
      return body(&contents)
    }
  }

  /// Drops the oldest offers. Pushes that are being read keep their bytes.
  private func makeRoom(for bytes: Int, in contents: inout Contents) -> Bool {
    while contents.statistics.storedBytes + bytes > capacity {
      guard let serial = contents.serials.first else { return false }
      if let oldest = contents.bySerial[serial] {
        discard(oldest, from: &contents)
      } else {
        contents.serials.removeFirst()
      }
    }
    return true
  }

  private func withdraw(_ push: StoredPush, from contents: inout Contents) {
    contents.byKey[push.key] = nil
    contents.bySerial[push.serial] = nil
    while let first = contents.serials.first, contents.bySerial[first] == nil { contents.serials.removeFirst() }
  }

  private func discard(_ push: StoredPush, from contents: inout Contents) {
    guard push.state != .gone else { return }
    if push.state == .offered {
      withdraw(push, from: &contents)
      contents.statistics.wasted += 1
    }
    contents.statistics.storedBytes -= push.byteCount
    push.discardContents()
    push.wakeWriter()
    push.wakeReader?()
  }
}
