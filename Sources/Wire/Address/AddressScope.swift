/// The kind of network that an address belongs to, following IANA's registries of special-purpose addresses.
package enum AddressScope: Sendable {
  case unspecified, loopback, linkLocal, multicast
  /// Not routed on the internet: private, shared, documentation and reserved blocks.
  case `private`
  case `public`
}

extension IPAddress {
  package var scope: AddressScope { (embeddedV4 ?? self).v4.map(Self.scope(ofV4:)) ?? v6Scope }

  /// The IPv4 address embedded in a NAT64 or 6to4 address, which is where its packets end up.
  package var embeddedV4: IPAddress? {
    if bits >> 32 == 0x64_FF9B << 64 { return IPAddress(v4: UInt32(truncatingIfNeeded: bits)) }
    return bits >> 112 == 0x2002 ? IPAddress(v4: UInt32(truncatingIfNeeded: bits >> 80)) : nil
  }

  private static func scope(ofV4 address: UInt32) -> AddressScope {
    switch (address >> 24, address >> 16 & 255, address >> 8 & 255) {
    case (0, _, _): .unspecified
    case (127, _, _): .loopback
    case (169, 254, _): .linkLocal
    case (224...239, _, _), (255, 255, 255): .multicast
    case (10, _, _), (100, 64...127, _), (172, 16...31, _), (192, 168, _), (198, 18...19, _), (240...255, _, _),
      (192, 0, 0), (192, 0, 2), (192, 88, 99), (198, 51, 100), (203, 0, 113):
      .private
    default: .public
    }
  }

  private var v6Scope: AddressScope {
    if bits <= 1 { return bits == 0 ? .unspecified : .loopback }
    switch (UInt16(bits >> 112), UInt16(truncatingIfNeeded: bits >> 96)) {
    case (0xFE80...0xFEBF, _): return .linkLocal
    case (0xFF00..., _): return .multicast
    case (0x2001, 0..<0x200), (0x2001, 0xDB8), (0x3FFF, 0..<0x1000): return .private
    case (0x2000...0x3FFF, _): return .public
    default: return .private
    }
  }
}
