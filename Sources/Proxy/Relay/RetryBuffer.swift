import SallyportTransport
import SallyportWire

/// The body of a request so far, kept until its response begins, and the rules for when it may be sent again.
struct RetryBuffer {
  /// The most body bytes to keep. A request that has sent more is not retried.
  private static let bodyLimit = 256 << 10
  /// The most retries of an unprocessed request. Servers that restart or rotate connections may refuse one request
  /// several times.
  private static let unprocessedLimit = 4

  /// The most retries of a request that may have been processed: one for a stale connection and one for another member.
  /// More could carry a request that crashes servers to them all.
  private static let repeatLimit = 2

  private(set) var body: [UInt8] = []
  var trailers: Fields?
  private var isWhole = true
  private var unprocessedCount = 0
  private var repeatCount = 0
  private var fullServerCount = 0

  /// Whether the next attempt may use a pooled connection. One stale connection suggests that the others are stale too.
  var mayReuseConnection: Bool { repeatCount == 0 }

  mutating func append(_ bytes: Bytes) {
    isWhole = isWhole && body.count + bytes.count <= Self.bodyLimit
    if isWhole { body.append(bytes) } else { body = [] }
  }

  /// Whether to queue a request again that is safe to repeat, after a server that was full has dropped it.
  mutating func allowsRetryAtFullServer() -> Bool {
    fullServerCount += 1
    return isWhole && fullServerCount <= ConnectorStateMachine.fullServerRetryLimit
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
