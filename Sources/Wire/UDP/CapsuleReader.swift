/// Why a stream of capsules can't be read. Its raw value completes a sentence about the stream.
package enum CapsuleError: String, Error, Sendable {
  case missingContext = "has a datagram without a context ID"
  case payloadTooLarge = "has a datagram that is too large for UDP"
  case cutShort = "ends inside a capsule"
}

/// Finds the UDP payloads in a stream of capsules (RFC 9297 §3.2 and RFC 9298 §5), which may arrive in any pieces.
///
/// A capsule is a type, a length and a value. The value of a DATAGRAM capsule is a context ID and a payload. Other
/// types and other contexts are skipped as they arrive, so the reader never holds more than one payload.
package struct CapsuleReader: Sendable {
  /// The largest payload that a UDP header can describe.
  package static let largestPayload = 65527

  /// What the next bytes are.
  private enum State: Equatable {
    case type
    case length(isDatagram: Bool)
    case contextID(remaining: Int)
    case payload(length: Int)
    case skipped(remaining: Int)
  }

  private var state: State = .type
  private var integer = IntegerReader()
  /// The start of a payload whose end has not arrived.
  private var partialPayload: [UInt8] = []

  package init() {}

  /// The bytes that have arrived of a payload that is not complete yet.
  package var partialPayloadCount: Int { partialPayload.count }
  package var bufferedBytes: Int { partialPayload.capacity }

  /// Reads the next bytes of the stream, and calls `deliver` with each payload that they complete.
  package mutating func read(_ bytes: Bytes, deliver: (Bytes) -> Void) throws(CapsuleError) {
    var offset = 0
    while offset < bytes.count {
      switch state {
      case .type:
        if let type = integer.read(bytes, at: &offset) { state = .length(isDatagram: type == DatagramCapsule.type) }
      case .length(let isDatagram):
        guard let length = integer.read(bytes, at: &offset) else { break }
        guard !isDatagram || length > 0 else { throw .missingContext }
        state = isDatagram ? .contextID(remaining: length) : Self.skipping(length)
      case .contextID(let remaining):
        let start = offset
        let context = integer.read(bytes, at: &offset)
        state = try Self.state(afterContext: context, remaining: remaining - (offset - start))
        // An empty payload has no byte that would bring the loop back.
        if state == .payload(length: 0) { readPayload(ofLength: 0, in: bytes, at: &offset, deliver: deliver) }
      case .payload(let length):
        readPayload(ofLength: length, in: bytes, at: &offset, deliver: deliver)
      case .skipped(let remaining):
        let count = min(remaining, bytes.count - offset)
        offset += count
        state = Self.skipping(remaining - count)
      }
    }
  }

  /// Throws unless the stream may end here.
  package func finish() throws(CapsuleError) {
    guard state == .type, !integer.isInProgress else { throw .cutShort }
  }

  private static func skipping(_ count: Int) -> State {
    count == 0 ? .type : .skipped(remaining: count)
  }

  /// Returns the state after some bytes of a context ID. `context` is nil if they were not all of it.
  private static func state(afterContext context: Int?, remaining: Int) throws(CapsuleError) -> State {
    guard remaining >= (context == nil ? 1 : 0) else { throw .missingContext }
    guard let context else { return .contextID(remaining: remaining) }
    guard context == DatagramCapsule.udpContext else { return skipping(remaining) }
    guard remaining <= largestPayload else { throw .payloadTooLarge }
    return .payload(length: remaining)
  }

  private mutating func readPayload(
    ofLength length: Int, in bytes: Bytes, at offset: inout Int, deliver: (Bytes) -> Void
  ) {
    let piece = bytes.extracting(droppingFirst: offset).extracting(first: length - partialPayload.count)
    offset += piece.count
    if piece.count == length {
      deliver(piece)
    } else {
      partialPayload.append(piece)
      guard partialPayload.count == length else { return }
      let payload = partialPayload
      partialPayload = []
      deliver(payload.span)
    }
    state = .type
  }
}

/// Reads one variable-length integer after another (RFC 9000 §16). The first two bits of each give its size.
private struct IntegerReader {
  private var value = 0
  private var missingBytes = 0

  var isInProgress: Bool { missingBytes > 0 }

  /// Takes bytes from `offset` on, of which there must be one. Returns the integer, or nil if it needs more.
  mutating func read(_ bytes: Bytes, at offset: inout Int) -> Int? {
    if !isInProgress {
      value = Int(bytes[offset] & 0x3F)
      missingBytes = (1 << Int(bytes[offset] >> 6)) - 1
      offset += 1
    }
    while isInProgress, offset < bytes.count {
      value = value << 8 | Int(bytes[offset])
      missingBytes -= 1
      offset += 1
    }
    return isInProgress ? nil : value
  }
}
