import CNGHTTP2
import SallyportWire

/// Detects an HTTP/2 peer that floods us with overhead frames, which cost work and carry nothing. Well-behaved peers
/// send such frames too, but in proportion to what they transfer, so each useful frame earns credit for some.
struct FloodGuard {
  /// A token bucket that also gains tokens from useful frames.
  private struct TokenBucket {
    private static let tokenLimit = 100_000

    private let burst: Int
    private let perSecond: Int
    private var tokens: Int
    private var refilledAt: Instant = .now

    init(burst: Int, perSecond: Int) {
      self.burst = burst
      self.perSecond = perSecond
      tokens = burst
    }

    mutating func earn(_ count: Int) {
      tokens = min(tokens + count, Self.tokenLimit)
    }

    /// Takes a token, and returns false if there is none. The clock is read only when the bucket is empty.
    mutating func spend() -> Bool {
      if tokens == 0 {
        let now = Instant.now
        tokens = min(burst, Int((now - refilledAt).inSeconds * Double(perSecond)))
        refilledAt = now
      }
      guard tokens > 0 else { return false }
      tokens -= 1
      return true
    }
  }

  /// The overhead frames that one useful frame earns. A peer that reads in small pieces answers one DATA frame with
  /// several WINDOW_UPDATEs.
  private static let overheadPerUsefulFrame = 20
  /// The size below which a frame counts as overhead. Larger frames cost their sender more than they cost us.
  static let smallFrame = 256
  /// How far a header block may expand beyond twice its size. Huffman coding saves less than half, and the table holds
  /// 4 KiB, so only a repeated header expands by more.
  private static let expansionSlack = 32 << 10

  /// The abuse that has been detected, if any.
  private(set) var abuse: AbuseReason?
  private let role: HTTP2Session.Role
  private var overheadFrames = TokenBucket(burst: 1000, perSecond: 100)
  /// The budget for a client's resets, or a server's promises. Resetting is how clients close tunnels, all at once when
  /// a browser quits.
  private var streams = TokenBucket(burst: 10000, perSecond: 1000)
  private var lastOverheadKind: AbuseReason = .emptyFrames
  /// The decoded bytes that the current header block may still have.
  private var blockBytesLeft = 0

  init(for role: HTTP2Session.Role) {
    self.role = role
  }

  /// Counts a received frame, and returns false if the connection must end. Frames that nghttp2 skips unread are not
  /// counted, and cost only their bytes.
  mutating func admits(_ header: nghttp2_frame_hd) -> Bool {
    switch nghttp2_frame_type(UInt32(header.type)) {
    case NGHTTP2_HEADERS:
      blockBytesLeft = Self.expansionSlack + 2 * header.length
      countOverhead(on: .emptyFrames)
    case NGHTTP2_CONTINUATION: blockBytesLeft += 2 * header.length
    case NGHTTP2_PUSH_PROMISE:
      blockBytesLeft = Self.expansionSlack + 2 * header.length
      if !streams.spend() { abuse = .promises }
    case NGHTTP2_RST_STREAM where role == .server: noteReset()
    case NGHTTP2_PING: countOverhead(on: .pings)
    case NGHTTP2_SETTINGS: countOverhead(on: .settings)
    default: if header.length < Self.smallFrame { countOverhead(on: .emptyFrames) }
    }
    return abuse == nil
  }

  mutating func admitsHeader(ofSize size: Int) -> Bool {
    blockBytesLeft -= size
    if blockBytesLeft < 0 { abuse = .headerBomb }
    return blockBytesLeft >= 0
  }

  /// Gives credit for a head or bytes of a body that reached a stream.
  mutating func noteProgress() {
    overheadFrames.earn(Self.overheadPerUsefulFrame)
  }

  mutating func noteSent(_ frame: HTTP2Frame) {
    switch frame.kind {
    case .headers where role == .client:
      streams.earn(HTTP2Connection.pushLimit)
      fallthrough
    case .headers, .data, .pushPromise, .ping: noteProgress()
    // A client that makes us reset its streams has the same effect as one that resets them itself.
    case .reset where role == .server && frame.blamesReceiver: noteReset()
    default: break
    }
  }

  /// Translates nghttp2's error for the two limits that it enforces itself.
  mutating func noteFailure(_ code: Int) {
    if code == NGHTTP2_ERR_TOO_MANY_CONTINUATIONS.rawValue { abuse = .continuations }
    if code == NGHTTP2_ERR_FLOODED.rawValue { abuse = lastOverheadKind }
  }

  private mutating func noteReset() {
    if !streams.spend() { abuse = .resets }
  }

  private mutating func countOverhead(on kind: AbuseReason) {
    lastOverheadKind = kind
    if !overheadFrames.spend() { abuse = kind }
  }
}
