/// A protocol version, by its number on the wire.
package enum TLSVersion: UInt16, CaseIterable, Comparable, Sendable, CustomStringConvertible {
  case ssl3 = 0x0300
  case tls10 = 0x0301
  case tls11 = 0x0302
  case tls12 = 0x0303
  case tls13 = 0x0304

  /// Its place in `allCases`.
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
