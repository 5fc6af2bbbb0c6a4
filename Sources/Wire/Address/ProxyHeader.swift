/// The error for bytes that are not a valid PROXY protocol header.
package struct MalformedProxyHeader: Error, Equatable {}

/// A header of HAProxy's PROXY protocol, version 1 or 2, which a load balancer sends ahead of a client's bytes.
package struct ProxyHeader: Equatable, Sendable {
  private static let v1Signature = Array("PROXY ".utf8)
  private static let v2Signature = Array("\r\n\r\n\0\r\nQUIT\n".utf8)
  private static let v1MaxLength = 107
  /// The longest version 2 header that is accepted. Real extensions take a few hundred bytes.
  private static let v2MaxLength = 4096

  /// The size of the header in bytes.
  package let length: Int
  /// The client's address. This and `destination` are nil for the balancer's own connections, such as its health
  /// checks.
  package private(set) var source: IPAddress?
  package private(set) var destination: IPAddress?

  /// Parses all the bytes received so far. Returns nil if more are needed.
  package static func parse(_ bytes: [UInt8]) throws(MalformedProxyHeader) -> ProxyHeader? {
    if bytes.starts(with: v1Signature) { return try parseV1(bytes) }
    if bytes.starts(with: v2Signature) { return try parseV2(bytes) }
    guard v1Signature.starts(with: bytes) || v2Signature.starts(with: bytes) else { throw MalformedProxyHeader() }
    return nil
  }

  private static func parseV1(_ bytes: [UInt8]) throws(MalformedProxyHeader) -> ProxyHeader? {
    guard let end = bytes.prefix(v1MaxLength).firstIndex(of: .lineFeed) else {
      guard bytes.count < v1MaxLength else { throw MalformedProxyHeader() }
      return nil
    }
    guard bytes[end - 1] == .carriageReturn else { throw MalformedProxyHeader() }
    let words = bytes[..<(end - 1)].split(separator: .space, omittingEmptySubsequences: false)
      .map { String(decoding: $0, as: UTF8.self) }
    if words[1] == "UNKNOWN" { return ProxyHeader(length: end + 1) }
    guard words.count == 6, ["TCP4", "TCP6"].contains(words[1]), words[4...].allSatisfy({ UInt16($0) != nil }),
      let source = IPAddress(words[2]), let destination = IPAddress(words[3])
    else { throw MalformedProxyHeader() }
    return ProxyHeader(length: end + 1, source: source, destination: destination)
  }

  private static func parseV2(_ bytes: [UInt8]) throws(MalformedProxyHeader) -> ProxyHeader? {
    let fixedLength = 16
    let localCommand: UInt8 = 0x20
    let proxyCommand: UInt8 = 0x21
    guard bytes.count >= fixedLength else { return nil }
    let command = bytes[12]
    let length = fixedLength + Int(bytes[14]) << 8 + Int(bytes[15])
    guard command == localCommand || command == proxyCommand, length <= v2MaxLength else {
      throw MalformedProxyHeader()
    }
    guard bytes.count >= length else { return nil }
    // Families 1 and 2 are IPv4 and IPv6. The others are "unspecified" and Unix sockets.
    let addressSizeByFamily: [UInt8: Int] = [1: 4, 2: 16]
    guard command == proxyCommand, let size = addressSizeByFamily[bytes[13] >> 4] else {
      return ProxyHeader(length: length)
    }
    guard length >= fixedLength + 2 * size + 4 else { throw MalformedProxyHeader() }
    func address(at start: Int) -> IPAddress {
      let bits = bytes[start..<start + size].reduce(UInt128(0)) { $0 << 8 | UInt128($1) }
      return size == 4 ? IPAddress(v4: UInt32(bits)) : IPAddress(bits: bits)
    }
    return ProxyHeader(length: length, source: address(at: fixedLength), destination: address(at: fixedLength + size))
  }
}
