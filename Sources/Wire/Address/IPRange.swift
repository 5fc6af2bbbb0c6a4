/// A CIDR range.
package struct IPRange: Hashable, Sendable {
  private static let v4PrefixLength = 96

  package let first: IPAddress
  /// The prefix length, counted in the 128 bits of IPv6: `10.0.0.0/8` has 104.
  package let prefixLength: Int

  /// Creates the range with that prefix length which contains `address`.
  package init(around address: IPAddress, prefixLength: Int = 128) {
    first = IPAddress(bits: address.bits & ~(UInt128.max >> prefixLength))
    self.prefixLength = prefixLength
  }

  package var last: IPAddress { IPAddress(bits: first.bits | UInt128.max >> prefixLength) }

  /// Whether the range contains `address`. An IPv6 range holds no IPv4 address, even where it spans the IPv4-mapped
  /// block as `::/0` does.
  package func contains(_ address: IPAddress) -> Bool {
    address.isV4 == first.isV4 && IPRange(around: address, prefixLength: prefixLength).first == first
  }
}

extension IPRange: LosslessStringConvertible {
  /// Parses `address/length`, or a single address. Fails if bits are set beyond the prefix, since `10.1.2.3/16` could
  /// mean the host or the range.
  package init?(_ text: String) {
    let parts = text.split(separator: "/", maxSplits: 1, omittingEmptySubsequences: false).map(String.init)
    guard let address = IPAddress(parts[0]) else { return nil }
    var prefixLength = 128
    if parts.count == 2 {
      guard let written = UInt8(parts[1]) else { return nil }
      prefixLength = Int(written) + (parts[0].contains(":") ? 0 : Self.v4PrefixLength)
    }
    self.init(around: address, prefixLength: prefixLength)
    guard prefixLength <= 128, first == address else { return nil }
  }

  package var description: String {
    prefixLength == 128 ? "\(first)" : "\(first)/\(prefixLength - (first.isV4 ? Self.v4PrefixLength : 0))"
  }
}
