import CNGHTTP2
import SallyportWire

/// Notices an HTTP/2 peer whose frames cost us work and carry nothing. Honest peers send such frames too, but in
/// proportion to what they transfer, so useful frames earn the right to them.
struct FloodGuard {
  private struct Allowance {
    private static let savingsLimit = 100_000

    private let burst: Int
    private let perSecond: Int
    private var left: Int
    private var refilledAt: Instant = .now

    init(burst: Int, perSecond: Int) {
      self.burst = burst
      self.perSecond = perSecond
      left = burst
    }

    mutating func earn(_ count: Int) {
      left = min(left + count, Self.savingsLimit)
    }

    /// The clock is read only when nothing is left.
    mutating func spend() -> Bool {
      if left == 0 {
        let now = Instant.now
        left = min(burst, Int((now - refilledAt).inSeconds * Double(perSecond)))
        refilledAt = now
      }
      guard left > 0 else { return false }
      left -= 1
      return true
    }
  }

  /// A peer that reads in small pieces answers one DATA frame with several WINDOW_UPDATEs.
  private static let chatterForUsefulFrame = 20
  /// Larger frames cost their sender more than they cost us.
  private static let smallFrame = 256
  /// Huffman coding saves less than half, and the table holds 4 KiB. Only a repeated field expands by more.
  private static let expansionSlack = 32 << 10

  /// What the peer was caught at.
  private(set) var verdict: AbuseReason?
  private let role: HTTP2Session.Role
  private var chatter = Allowance(burst: 1000, perSecond: 100)
  /// A client's resets, or a server's promises. Resetting is how clients close tunnels, all at once when a browser quits.
  private var streams = Allowance(burst: 10000, perSecond: 1000)
  private var lastChatter: AbuseReason = .emptyFrames
  private var roomInBlock = 0

  init(for role: HTTP2Session.Role) {
    self.role = role
  }

  /// False if the connection must end. Frames that nghttp2 skips unread don't come here, and cost only their bytes.
  mutating func admits(_ header: nghttp2_frame_hd) -> Bool {
    switch nghttp2_frame_type(UInt32(header.type)) {
    case NGHTTP2_HEADERS:
      roomInBlock = Self.expansionSlack + 2 * header.length
      spendChatter(on: .emptyFrames)
    case NGHTTP2_CONTINUATION: roomInBlock += 2 * header.length
    case NGHTTP2_PUSH_PROMISE:
      roomInBlock = Self.expansionSlack + 2 * header.length
      if !streams.spend() { verdict = .promises }
    case NGHTTP2_RST_STREAM where role == .server: noteReset()
    case NGHTTP2_PING: spendChatter(on: .pings)
    case NGHTTP2_SETTINGS: spendChatter(on: .settings)
    default: if header.length < Self.smallFrame { spendChatter(on: .emptyFrames) }
    }
    return verdict == nil
  }

  mutating func admitsField(ofSize size: Int) -> Bool {
    roomInBlock -= size
    if roomInBlock < 0 { verdict = .headerBomb }
    return roomInBlock >= 0
  }

  /// For a head or bytes of a body that reached a stream.
  mutating func noteProgress() {
    chatter.earn(Self.chatterForUsefulFrame)
  }

  mutating func noteSent(_ frame: Frame) {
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

  /// nghttp2 keeps two of the limits itself.
  mutating func noteFailure(_ code: Int) {
    if code == NGHTTP2_ERR_TOO_MANY_CONTINUATIONS.rawValue { verdict = .continuations }
    if code == NGHTTP2_ERR_FLOODED.rawValue { verdict = lastChatter }
  }

  private mutating func noteReset() {
    if !streams.spend() { verdict = .resets }
  }

  private mutating func spendChatter(on kind: AbuseReason) {
    lastChatter = kind
    if !chatter.spend() { verdict = kind }
  }
}
