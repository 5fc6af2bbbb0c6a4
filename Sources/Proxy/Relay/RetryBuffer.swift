import SallyportTransport
import SallyportWire

/// The body of a request so far, kept until its response begins, and the rules for when it may be sent again.
struct RetryBuffer {
  /// A body that has got further than this is not sent again.
  private static let bodyLimit = 256 << 10
  /// Servers that restart or rotate connections may turn one request away several times.
  private static let unprocessedLimit = 4

  /// One for a stale connection and one for another member. More could carry a request that kills servers to them all.
  private static let repeatLimit = 2

  private(set) var body: [UInt8] = []
  var trailers: Fields?
  private var isWhole = true
  private var unprocessedCount = 0
  private var repeatCount = 0

  /// One stale connection is a sign that the pool's others are stale too.
  var mayReuseConnection: Bool { repeatCount == 0 }

  mutating func keep(_ bytes: Bytes) {
    isWhole = isWhole && body.count + bytes.count <= Self.bodyLimit
    if isWhole { body.append(bytes) } else { body = [] }
  }

  /// Whether to send the request again after a failure that came before any byte of a response.
  /// `ifProcessed` says whether one more try is safe and worthwhile even though the server may have acted on it.
  mutating func allowsRetry(after failure: StreamFailure, ifProcessed: Bool) -> Bool {
    guard isWhole else { return false }
    if failure.isUnprocessed {
      unprocessedCount += 1
      return unprocessedCount <= Self.unprocessedLimit
    }
    guard ifProcessed, repeatCount < Self.repeatLimit else { return false }
    repeatCount += 1
    return true
  }
}
