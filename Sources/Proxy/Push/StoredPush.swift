import SallyportMetrics
import SallyportWire

/// One push in the store. Its writer and its reader may be on different loops, so its mutable state is used only under
/// the store's lock.
final class StoredPush: @unchecked Sendable {
  /// One part of a response. The cases are in the order in which they come.
  enum Piece {
    case head(ResponseHead)
    case data([UInt8])
    case end(trailers: Fields?)
  }

  enum State {
    /// It waits in the store for a request.
    case offered
    /// A request is being answered from it.
    case taken
    /// It has been used up, has expired or was dropped.
    case gone
  }

  /// The bytes that an entry is charged beyond its contents, which also bounds the number of entries.
  private static let overhead = 1024
  private static let chunkSize = 16 << 10

  let key: PushKey
  let promise: Fields
  let connection: ConnectionDetails
  let wakeWriter: @Sendable () -> Void

  var serial = 0
  var state: State = .offered
  /// The reader's callback. It is set when a request claims the push, which may be before the head shows whether it
  /// fits.
  var wakeReader: (@Sendable () -> Void)?
  private(set) var pieces: [Piece] = []
  private(set) var byteCount: Int

  init(_ key: PushKey, promise: Fields, connection: ConnectionDetails, wakeWriter: @escaping @Sendable () -> Void) {
    self.key = key
    self.promise = promise
    self.connection = connection
    self.wakeWriter = wakeWriter
    byteCount = Self.overhead + key.byteCount + promise.byteCount
  }

  var head: ResponseHead? {
    if case .head(let head) = pieces.first { head } else { nil }
  }

  /// Adds a piece. Small pieces of data are joined, so that a server's tiny frames cost no more than their bytes.
  func append(_ piece: Piece) {
    byteCount += piece.byteCount
    guard case .data(let more) = piece, case .data(let last) = pieces.last, last.count < Self.chunkSize else {
      return pieces.append(piece)
    }
    pieces[pieces.count - 1] = .data(last + more)
  }

  func removeFirst() -> Piece? {
    guard !pieces.isEmpty else { return nil }
    byteCount -= pieces[0].byteCount
    return pieces.removeFirst()
  }

  func discardContents() {
    pieces = []
    byteCount = 0
    state = .gone
  }
}

extension StoredPush.Piece {
  fileprivate var byteCount: Int {
    switch self {
    case .head(let head): head.fields.byteCount
    case .data(let bytes): bytes.count
    case .end(let trailers): trailers?.byteCount ?? 0
    }
  }
}
