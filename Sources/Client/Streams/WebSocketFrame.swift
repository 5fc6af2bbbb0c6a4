import SallyportWire

/// One frame of RFC 6455 §5.
package struct WebSocketFrame: Equatable {
  package enum Opcode: UInt8 {
    case continuation, text, binary
    case close = 8
    case ping, pong

    var isControl: Bool { rawValue >= 8 }
  }

  /// A breach of the protocol, for which the connection must close.
  package struct Violation: Error, Equatable {
    let code: UInt16
    let problem: String
  }

  package let opcode: Opcode
  let isFinal: Bool
  package let payload: [UInt8]

  package init(opcode: Opcode, isFinal: Bool = true, payload: [UInt8]) {
    self.opcode = opcode
    self.isFinal = isFinal
    self.payload = payload
  }

  /// Returns the payload of a closing frame. A reason is cut to the 123 bytes that fit.
  package static func closePayload(code: UInt16, reason: String = "") -> [UInt8] {
    var text = Substring(reason.prefix(123))
    while text.utf8.count > 123 { text.removeLast() }
    return [UInt8(code >> 8), UInt8(code & 255)] + text.utf8
  }

  /// Returns the frame's bytes. A client gives a mask, and a server none.
  package func encoded(mask: [UInt8]?) -> [UInt8] {
    let lengthSize = payload.count < 126 ? 0 : payload.count < 1 << 16 ? 2 : 8
    let marker = lengthSize == 0 ? payload.count : lengthSize == 2 ? 126 : 127
    var bytes = [(isFinal ? 0x80 : 0) | opcode.rawValue, (mask == nil ? 0 : 0x80) | UInt8(marker)]
    bytes += (0..<lengthSize).reversed().map { UInt8(truncatingIfNeeded: payload.count >> (8 * $0)) }
    guard let mask else { return bytes + payload }
    return bytes + mask + Self.masking(payload, with: mask)
  }

  /// Masks a payload, or unmasks one.
  private static func masking(_ payload: [UInt8], with mask: [UInt8]) -> [UInt8] {
    payload.indices.map { payload[$0] ^ mask[$0 & 3] }
  }

  /// Takes a frame off the front of `bytes`. Returns nil if it is not whole yet.
  /// - Parameters:
  ///   - bytes: The bytes that have arrived.
  ///   - sizeLimit: The most that a frame of data may hold.
  ///   - isMasked: Whether it is a client's frame, and not a server's.
  package static func take(from bytes: inout ArraySlice<UInt8>, sizeLimit: Int, isMasked: Bool = false)
    throws(Violation) -> WebSocketFrame?
  {
    guard let first = bytes.first, let second = bytes.dropFirst().first else { return nil }
    guard first & 0x70 == 0, (second & 0x80 != 0) == isMasked, let opcode = Opcode(rawValue: first & 0x0F) else {
      throw Violation(code: 1002, problem: "a frame is masked, or has a reserved bit or opcode")
    }
    let marker = second & 0x7F
    let lengthSize = marker == 126 ? 2 : marker == 127 ? 8 : 0
    let maskSize = isMasked ? 4 : 0
    guard bytes.count >= 2 + lengthSize + maskSize else { return nil }
    let length =
      lengthSize == 0 ? UInt64(marker) : bytes.dropFirst(2).prefix(lengthSize).reduce(0) { $0 << 8 | UInt64($1) }
    guard !opcode.isControl || (length <= 125 && first & 0x80 != 0) else {
      throw Violation(code: 1002, problem: "a control frame is too long, or in parts")
    }
    guard opcode.isControl || length <= sizeLimit else {
      throw Violation(code: 1009, problem: "a message is too large")
    }
    let mask = Array(bytes.dropFirst(2 + lengthSize).prefix(maskSize))
    let rest = bytes.dropFirst(2 + lengthSize + maskSize)
    guard rest.count >= length else { return nil }
    bytes = rest.dropFirst(Int(length))
    let payload = Array(rest.prefix(Int(length)))
    return WebSocketFrame(
      opcode: opcode, isFinal: first & 0x80 != 0, payload: isMasked ? masking(payload, with: mask) : payload)
  }
}
