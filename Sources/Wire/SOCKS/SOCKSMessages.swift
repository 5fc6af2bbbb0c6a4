// The messages of SOCKS version 5 (RFC 1928), as a server reads and writes them.

/// The first message of a client, which lists its authentication methods (§3).
package struct SOCKSGreeting: Equatable, Sendable {
  /// The first byte of every message. No HTTP request starts with it.
  package static let version: UInt8 = 5
  /// The answer that chooses the method "no authentication required".
  package static let acceptance: [UInt8] = [version, noAuthentication]
  /// The answer "no acceptable methods".
  package static let refusal: [UInt8] = [version, 0xFF]
  private static let noAuthentication: UInt8 = 0

  /// The size of the message in bytes, which is at most 257.
  package let length: Int
  package let offersNoAuthentication: Bool

  /// Parses all the bytes received so far. Returns nil if more are needed.
  package static func parse(_ bytes: [UInt8]) throws(SOCKSReply) -> SOCKSGreeting? {
    guard bytes.first ?? version == version else { throw .generalFailure }
    guard bytes.count >= 2 else { return nil }
    let length = 2 + Int(bytes[1])
    guard bytes.count >= length else { return nil }
    return SOCKSGreeting(length: length, offersNoAuthentication: bytes[2..<length].contains(noAuthentication))
  }
}

/// A client's request to connect to a server (§4). BIND and UDP ASSOCIATE are not supported.
package struct SOCKSRequest: Equatable, Sendable {
  private enum AddressType: UInt8 {
    case ipv4 = 1
    case name = 3
    case ipv6 = 4
  }

  private static let connectCommand: UInt8 = 1

  /// The size of the message in bytes, which is at most 262.
  package let length: Int
  package let server: Endpoint

  /// Parses all the bytes received since the greeting. Returns nil if more are needed, and throws the reply to send.
  package static func parse(_ bytes: [UInt8]) throws(SOCKSReply) -> SOCKSRequest? {
    guard bytes.first ?? SOCKSGreeting.version == SOCKSGreeting.version else { throw .generalFailure }
    // The version, the command, a reserved byte, the address type, and the first byte of the address.
    guard bytes.count >= 5 else { return nil }
    guard bytes[1] == connectCommand else { throw .commandNotSupported }
    guard let type = AddressType(rawValue: bytes[3]) else { throw .addressTypeNotSupported }
    let address: Range<Int> =
      switch type {
      case .ipv4: 4..<8
      case .ipv6: 4..<20
      case .name: 5..<5 + Int(bytes[4])
      }
    let length = address.upperBound + 2
    guard bytes.count >= length else { return nil }
    let port = UInt16(bytes[length - 2]) << 8 | UInt16(bytes[length - 1])
    guard let host = host(from: Array(bytes[address]), of: type), port != 0 else { throw .generalFailure }
    return SOCKSRequest(length: length, server: Endpoint(host, port: port))
  }

  private static func host(from bytes: [UInt8], of type: AddressType) -> Host? {
    guard type != .name else { return Host(bytes.span) }
    let bits = bytes.reduce(UInt128(0)) { $0 << 8 | UInt128($1) }
    return .address(type == .ipv4 ? IPAddress(v4: UInt32(bits)) : IPAddress(bits: bits))
  }
}

/// The server's answer to a request (§6).
package enum SOCKSReply: UInt8, Error, Sendable {
  case succeeded = 0
  case generalFailure = 1
  case notAllowed = 2
  case networkUnreachable = 3
  case hostUnreachable = 4
  case connectionRefused = 5
  case commandNotSupported = 7
  case addressTypeNotSupported = 8

  /// The whole message. Its bound address is 0.0.0.0:0, since the connection to the server is not the agent's own.
  package var bytes: [UInt8] { [SOCKSGreeting.version, rawValue, 0, 1, 0, 0, 0, 0, 0, 0] }
}
