/// A TLS version, by its number on the wire.
package enum TLSVersion: UInt16, CaseIterable, Comparable, Sendable, CustomStringConvertible {
  case ssl3 = 0x0300
  case tls10 = 0x0301
  case tls11 = 0x0302
  case tls12 = 0x0303
  case tls13 = 0x0304

  /// The version's index in `allCases`.
  package var rank: Int { Int(rawValue - Self.ssl3.rawValue) }

  package var description: String {
    switch self {
    case .ssl3: "SSLv3"
    case .tls10: "TLSv1.0"
    case .tls11: "TLSv1.1"
    case .tls12: "TLSv1.2"
    case .tls13: "TLSv1.3"
    }
  }

  package static func < (left: TLSVersion, right: TLSVersion) -> Bool { left.rawValue < right.rawValue }
}

/// A cipher suite, by its number in IANA's registry.
package struct CipherSuite: Hashable, Sendable {
  package let number: UInt16

  package init(number: UInt16) {
    self.number = number
  }

  /// Whether it is one of the registry's RC4 suites, or of the 56-bit export ones that were deployed without being
  /// registered.
  package var usesRC4: Bool {
    switch number {
    case 0x0003...0x0005, 0x0017, 0x0018, 0x0020, 0x0024, 0x0028, 0x002B, 0x0060, 0x0064...0x0066, 0x008A, 0x008E,
      0x0092, 0xC002, 0xC007, 0xC00C, 0xC011, 0xC016, 0xC033:
      true
    default: false
    }
  }
}

/// The fatal alerts with which the gateway ends a handshake inside a tunnel (RFC 8446 §6).
package enum TLSAlert: UInt8, Sendable {
  case accessDenied = 49
  case decodeError = 50
  case protocolVersion = 70
  case insufficientSecurity = 71

  /// The alert as a TLS record. It is marked TLS 1.0, which every client accepts before it has seen a ServerHello.
  package var record: [UInt8] { [21, 3, 1, 0, 2, 2, rawValue] }
}
