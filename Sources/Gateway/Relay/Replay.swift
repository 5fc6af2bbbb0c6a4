import SallyportTransport
import SallyportWire

/// What it takes to send a request again, kept until its response begins, and the rules for when that is safe.
struct Replay {
  /// A body that has got further than this is not sent again.
  private static let bodyLimit: Int = 256 << 10
  /// Servers that restart or rotate connections may turn one request away several times.
  private static let unprocessedLimit: Int = 4

  let head: RequestHead
  private(set) var body: [UInt8] = []
  var trailers: Fields?
  private var isWhole: Bool = true
  private var unprocessedCount: Int = 0
  private var hasMetStaleConnection: Bool = false

  init(_ head: consuming RequestHead) {
    self.head = head
  }

  /// A connection that was stale once is a sign that the pool's others are too.
  var need: Attempt.Need { .exchange(canRepeat: head.method.isIdempotent, mayReuse: !hasMetStaleConnection) }

  mutating func keep(_ bytes: Bytes) {
    isWhole = isWhole && body.count + bytes.count <= Self.bodyLimit
    if isWhole { body.append(bytes) } else { body = [] }
  }

  /// Whether to send the request again after a failure that came before any byte of a response.
  mutating func allowsRetry(after failure: StreamFailure, onReusedConnection isReused: Bool) -> Bool {
    guard isWhole else { return false }
    if failure == .unprocessed {
      unprocessedCount += 1
      return unprocessedCount <= Self.unprocessedLimit
    }
    // The server may have closed the connection just as it was reused, or may have acted on the request and then died.
    guard isReused, head.method.isIdempotent, !hasMetStaleConnection else { return false }
    hasMetStaleConnection = true
    return true
  }
}
