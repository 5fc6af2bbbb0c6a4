import SallyportWire

/// One frame of RFC 6455 §5.
struct WebSocketFrame: Equatable {
  enum Opcode: UInt8 {
    case continuation, text, binary
    case close = 8
    case ping, pong

    var isControl: Bool { rawValue >= 8 }
  }

  /// A breach of the protocol, for which the connection must close.
  struct Violation: Error, Equatable {
    let code: UInt16
    let problem: String
  }

  let opcode: Opcode
  var isFinal = true
  let payload: [UInt8]

  /// Returns the frame's bytes as a client sends them.
  func encoded(mask: [UInt8]) -> [UInt8] {
    let lengthSize = payload.count < 126 ? 0 : payload.count < 1 << 16 ? 2 : 8
    let marker = lengthSize == 0 ? payload.count : lengthSize == 2 ? 126 : 127
    var bytes = [(isFinal ? 0x80 : 0) | opcode.rawValue, 0x80 | UInt8(marker)]
    bytes += (0..<lengthSize).reversed().map { UInt8(truncatingIfNeeded: payload.count >> (8 * $0)) } + mask
    return bytes + payload.indices.lazy.map { payload[$0] ^ mask[$0 & 3] }
  }

  /// Takes a server's frame off the front of `bytes`. Returns nil if it is not whole yet.
  /// - Parameters:
  ///   - bytes: The bytes that have arrived.
  ///   - sizeLimit: The most that a frame of data may hold.
  static func take(from bytes: inout ArraySlice<UInt8>, sizeLimit: Int) throws(Violation) -> WebSocketFrame? {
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
    guard opcode.isControl || length <= sizeLimit else {
      throw Violation(code: 1009, problem: "a message is too large")
    }
    let rest = bytes.dropFirst(2 + lengthSize)
    guard rest.count >= length else { return nil }
    bytes = rest.dropFirst(Int(length))
    return WebSocketFrame(opcode: opcode, isFinal: first & 0x80 != 0, payload: Array(rest.prefix(Int(length))))
  }
}
