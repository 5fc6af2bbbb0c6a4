/// The fatal alerts with which the gateway ends a handshake inside a tunnel (RFC 8446 §6).
package enum TLSAlert: UInt8, Sendable {
  case accessDenied = 49
  case decodeError = 50
  case protocolVersion = 70
  case insufficientSecurity = 71

  /// Marked TLS 1.0, which every client accepts before it has seen a ServerHello.
  package var record: [UInt8] { [21, 3, 1, 0, 2, 2, rawValue] }
}
