package import SallyportWire

/// The TLS versions that no connection to a server may use.
package struct BlockedProtocols: Equatable, Sendable {
  package let versions: Set<TLSVersion>

  package init(_ versions: Set<TLSVersion> = [.ssl3, .tls10, .tls11]) {
    self.versions = versions
  }

  /// The versions that the gateway offers first on its own connections. TLS 1.3 can't be blocked.
  package var currentOffer: ClosedRange<TLSVersion> { (versions.contains(.tls12) ? .tls13 : .tls12) ... .tls13 }

  /// The versions that it offers on a second attempt, or nil if it makes none.
  package var legacyOffer: ClosedRange<TLSVersion>? {
    let open = [TLSVersion.tls10, .tls11].filter { !versions.contains($0) }
    guard let lowest = open.first, let highest = open.last else { return nil }
    return lowest...highest
  }

  /// The versions that are allowed below a blocked one, which is rarely meant.
  package var openBelowBlocked: [TLSVersion] {
    TLSVersion.allCases.filter { version in !versions.contains(version) && versions.contains { $0 > version } }
  }
}
