import COpenSSL
package import SallyportWire

/// The domains and addresses for which a certificate authority may vouch (RFC 5280 §4.2.1.10).
package struct NameConstraints: Sendable {
  /// A domain with all names below it, or a range of addresses.
  package enum Subtree: Hashable, Sendable, CustomStringConvertible {
    /// A leading dot leaves the domain itself out.
    case domain(String)
    case range(IPRange)

    package var description: String {
      switch self {
      case .domain(let name): name
      case .range(let range): range.description
      }
    }

    package func contains(_ other: Subtree) -> Bool {
      switch (self, other) {
      case (.domain(let own), .domain(let name)):
        own.isEmpty || name == own || name.hasSuffix(own.hasPrefix(".") ? own : ".\(own)")
      case (.range(let own), .range(let range)): own.contains(range.first) && own.contains(range.last)
      default: false
      }
    }

    fileprivate var isDomain: Bool { if case .domain = self { true } else { false } }
  }

  private let permitted: [Subtree]
  private let excluded: [Subtree]

  /// Permits these subtrees and nothing else. A kind of name that no constraint mentions would be wholly open, so
  /// this closes it.
  package init(only subtrees: [Subtree]) {
    permitted = subtrees + (subtrees.contains(where: \.isDomain) ? [] : [.domain("invalid")])
    let allAddresses = ["0.0.0.0/0", "::/0"].compactMap(IPRange.init).map(Subtree.range)
    excluded = subtrees.allSatisfy(\.isDomain) ? allAddresses : []
  }

  /// Reads an authority's constraints. One that has none permits everything.
  package init(of authority: Certificate) {
    let decoded = X509_get_ext_d2i(authority.pointer, NID_name_constraints, nil, nil)?
      .assumingMemoryBound(to: NAME_CONSTRAINTS.self)
    defer { NAME_CONSTRAINTS_free(decoded) }
    permitted = Self.subtrees(in: decoded?.pointee.permittedSubtrees)
    excluded = Self.subtrees(in: decoded?.pointee.excludedSubtrees)
  }

  package func permit(_ subtree: Subtree) -> Bool {
    let relevant = permitted.filter { $0.isDomain == subtree.isDomain }
    return (relevant.isEmpty || relevant.contains { $0.contains(subtree) })
      && !excluded.contains { $0.contains(subtree) }
  }

  /// The constraints in the notation of OpenSSL's x509v3_config.
  var notation: String {
    (permitted.map { "permitted;\(Self.notation(of: $0))" } + excluded.map { "excluded;\(Self.notation(of: $0))" })
      .joined(separator: ",")
  }

  private static func notation(of subtree: Subtree) -> String {
    guard case .range(let range) = subtree else { return "DNS:\(subtree)" }
    let bits = ~(UInt128.max >> range.prefixLength)
    let mask = range.first.isV4 ? IPAddress(v4: UInt32(truncatingIfNeeded: bits)) : IPAddress(bits: bits)
    return "IP:\(range.first)/\(mask)"
  }

  /// Returns the domains and ranges in a `STACK_OF(GENERAL_SUBTREE)`.
  private static func subtrees(in stack: OpaquePointer?) -> [Subtree] {
    (0..<max(0, shim_sk_GENERAL_SUBTREE_num(stack))).compactMap { index in
      guard let name = shim_sk_GENERAL_SUBTREE_value(stack, index)?.pointee.base?.pointee else { return nil }
      if name.type == GEN_DNS { return .domain(String(asn1: name.d.dNSName)?.lowercased() ?? "") }
      guard name.type == GEN_IPADD, case let size = Int(ASN1_STRING_length(name.d.iPAddress)) / 2,
        size == 4 || size == 16
      else { return nil }
      // An address is followed by its mask.
      let octets = UnsafeBufferPointer(start: ASN1_STRING_get0_data(name.d.iPAddress), count: 2 * size)
      let openBits = octets.suffix(size).reduce(0) { $0 + (~$1).nonzeroBitCount }
      return .range(IPRange(around: IPAddress(octets: octets.prefix(size)), prefixLength: 128 - openBits))
    }
  }
}
