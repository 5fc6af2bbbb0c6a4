/// The capsule that carries one UDP payload in an HTTP stream (RFC 9297 §3.5).
package enum DatagramCapsule {
  static let type = 0
  /// The context ID that says that the rest of the capsule is a UDP payload (RFC 9298 §5).
  static let udpContext = 0

  /// Calls `body` with the bytes that go before a payload: the type, the length and the context ID.
  package static func withHeader(forPayloadOf payloadLength: Int, _ body: (Bytes) -> Void) {
    let length = payloadLength + 1
    let (size, sizeBits): (Int, UInt8) = length < 1 << 6 ? (1, 0x00) : length < 1 << 14 ? (2, 0x40) : (4, 0x80)
    var header = InlineArray<6, UInt8>(repeating: 0)
    header[0] = UInt8(type)
    for index in 1...size { header[index] = UInt8(truncatingIfNeeded: length >> (8 * (size - index))) }
    header[1] |= sizeBits
    header[size + 1] = UInt8(udpContext)
    body(header.span.extracting(first: size + 2))
  }
}
