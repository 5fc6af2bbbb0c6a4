import SallyportWire

/// One frame of RFC 6455 §5.
struct WebSocketFrame: Equatable {
  enum Opcode: UInt8 {
    case continuation, text, binary
    case close = 8
    case ping, pong

    var isControl: Bool { rawValue >= 8 }
  }

  /// Why the connection must close.
  struct Violation: Error, Equatable {
    let code: UInt16
    let problem: String
  }

  let opcode: Opcode
  var isFinal = true
  let payload: [UInt8]

  /// As a client sends it.
  func encoded(mask: [UInt8]) -> [UInt8] {
    let (marker, lengthSize): (Int, Int) =
      payload.count < 126 ? (payload.count, 0) : payload.count < 1 << 16 ? (126, 2) : (127, 8)
    var bytes = [(isFinal ? 0x80 : 0) | opcode.rawValue, 0x80 | UInt8(marker)]
    bytes += (0..<lengthSize).reversed().map { UInt8(truncatingIfNeeded: payload.count >> (8 * $0)) } + mask
    return bytes + payload.indices.lazy.map { payload[$0] ^ mask[$0 & 3] }
  }

  /// Takes a server's frame off the front of `bytes`. Nil if it is not whole yet.
  /// - Parameters:
  ///   - bytes: What has arrived.
  ///   - room: The most that a frame of data may hold.
  static func take(from bytes: inout ArraySlice<UInt8>, room: Int) throws(Violation) -> WebSocketFrame? {
    guard let first = bytes.first, let second = bytes.dropFirst().first else { return nil }
    guard first & 0x70 == 0, second & 0x80 == 0, let opcode = Opcode(rawValue: first & 0x0F) else {
      throw Violation(code: 1002, problem: "a frame is masked, or has a reserved bit or opcode")
    }
    let lengthSize = second == 126 ? 2 : second == 127 ? 8 : 0
    guard bytes.count >= 2 + lengthSize else { return nil }
    let length =
      lengthSize == 0 ? UInt64(second) : bytes.dropFirst(2).prefix(lengthSize).reduce(0) { $0 << 8 | UInt64($1) }
    guard !opcode.isControl || (length <= 125 && first & 0x80 != 0) else {
      throw Violation(code: 1002, problem: "a control frame is too long, or in parts")
    }
    guard opcode.isControl || length <= room else { throw Violation(code: 1009, problem: "a message is too large") }
    let rest = bytes.dropFirst(2 + lengthSize)
    guard rest.count >= length else { return nil }
    bytes = rest.dropFirst(Int(length))
    return WebSocketFrame(opcode: opcode, isFinal: first & 0x80 != 0, payload: Array(rest.prefix(Int(length))))
  }
}
