/// The error for a TLS hello that can't be parsed, or that peers could read in different ways.
package struct MalformedHello: Error, Equatable {}

/// The parts of a ClientHello that the gateway checks, which are sent in the clear (RFC 8446 §4.1.2).
package struct ClientHello: Equatable, Sendable {
  package var serverName: String?

  init(body: [UInt8]) throws(MalformedHello) {
    var reader = VectorReader(body)
    try reader.skip(2 + 32)  // version, random
    try reader.vector(lengthBytes: 1)  // session
    try reader.vector(lengthBytes: 2)  // cipher suites
    try reader.vector(lengthBytes: 1)  // compression methods
    guard var names = try reader.findExtension(.serverName) else { return }
    // Servers differ in which of several names they take, so the list must hold exactly one host name.
    let listLength = try names.number(bytes: 2)
    guard listLength == names.remaining, try names.number(bytes: 1) == 0 else { throw MalformedHello() }
    serverName = String(body.span.extracting(try names.vector(lengthBytes: 2)))
    guard names.remaining == 0 else { throw MalformedHello() }
  }
}

/// The parts of a ServerHello that the gateway checks, which are sent in the clear (RFC 8446 §4.1.3).
package struct ServerHello: Equatable, Sendable {
  /// The SHA-256 of "HelloRetryRequest", which stands in for the random value of one.
  private static let retryMarker: Digest? = Digest(
    hex: "cf21ad74e59a6111be1d8c021e65b891c2a211167abb8c5e079e09e2c8a8339c")

  /// The negotiated version. Nil for a number that names no published version.
  package var version: TLSVersion?
  package var cipherSuite: CipherSuite
  package var isRetryRequest: Bool
  /// The protocol chosen by ALPN, which is visible only up to TLS 1.2.
  package var applicationProtocol: HTTPProtocol?

  init(body: [UInt8]) throws(MalformedHello) {
    var reader = VectorReader(body)
    var number = try reader.number(bytes: 2)
    let random = try reader.skip(32)
    try reader.vector(lengthBytes: 1)  // session
    cipherSuite = CipherSuite(number: UInt16(try reader.number(bytes: 2)))
    try reader.skip(1)  // compression method
    if var selected = try reader.findExtension(.supportedVersions) {
      // An old client ignores the extension, so it may only raise 1.2 to 1.3, never dress up an older version.
      guard number == TLSVersion.tls12.rawValue, try selected.number(bytes: 2) == TLSVersion.tls13.rawValue else {
        throw MalformedHello()
      }
      number = Int(TLSVersion.tls13.rawValue)
    }
    if var protocols = try reader.findExtension(.applicationProtocol) {
      try protocols.skip(2)
      applicationProtocol = HTTPProtocol(rawValue: String(body.span.extracting(try protocols.vector(lengthBytes: 1))))
    }
    version = TLSVersion(rawValue: UInt16(number))
    isRetryRequest = version == .tls13 && Digest(body.span.extracting(random)) == Self.retryMarker
  }
}
