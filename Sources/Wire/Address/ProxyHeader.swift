package struct MalformedProxyHeader: Error, Equatable {}

/// What a load balancer sends ahead of a client's bytes, in version 1 or 2 of HAProxy's PROXY protocol.
package struct ProxyHeader: Equatable, Sendable {
  private static let textStart: [UInt8] = Array("PROXY ".utf8)
  private static let binaryStart: [UInt8] = Array("\r\n\r\n\0\r\nQUIT\n".utf8)
  private static let textLimit = 107
  /// Real extensions take a few hundred bytes.
  private static let binaryLimit = 4096

  package let length: Int
  /// Both are nil for the balancer's own connections, such as its health checks.
  package private(set) var source: IPAddress?
  package private(set) var destination: IPAddress?

  /// Takes all the bytes so far. Nil means that more are needed.
  package static func parse(_ bytes: [UInt8]) throws(MalformedProxyHeader) -> ProxyHeader? {
    if bytes.starts(with: textStart) { return try text(bytes) }
    if bytes.starts(with: binaryStart) { return try binary(bytes) }
    guard textStart.starts(with: bytes) || binaryStart.starts(with: bytes) else { throw MalformedProxyHeader() }
    return nil
  }

  private static func text(_ bytes: [UInt8]) throws(MalformedProxyHeader) -> ProxyHeader? {
    guard let end = bytes.prefix(textLimit).firstIndex(of: .lineFeed) else {
      guard bytes.count < textLimit else { throw MalformedProxyHeader() }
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

  private static func binary(_ bytes: [UInt8]) throws(MalformedProxyHeader) -> ProxyHeader? {
    let fixedLength = 16
    let local: UInt8 = 0x20
    let proxied: UInt8 = 0x21
    guard bytes.count >= fixedLength else { return nil }
    let command = bytes[12]
    let length = fixedLength + Int(bytes[14]) << 8 + Int(bytes[15])
    guard command == local || command == proxied, length <= binaryLimit else { throw MalformedProxyHeader() }
    guard bytes.count >= length else { return nil }
    // The other families are "unspecified" and Unix sockets.
    guard command == proxied, let size = [1: 4, 2: 16][bytes[13] >> 4] else { return ProxyHeader(length: length) }
    guard length >= fixedLength + 2 * size + 4 else { throw MalformedProxyHeader() }
    func address(at start: Int) -> IPAddress {
      let bits = bytes[start..<start + size].reduce(UInt128(0)) { $0 << 8 | UInt128($1) }
      return size == 4 ? IPAddress(v4: UInt32(bits)) : IPAddress(bits: bits)
    }
    return ProxyHeader(length: length, source: address(at: fixedLength), destination: address(at: fixedLength + size))
  }
}
