package import SallyportWire

/// What the console shows of the rules.
extension AccessList {
  /// The entries of `deny` that are hosts or ranges.
  package var denyList: [HostPattern] { deniedHosts }

  /// Returns the rules that count for a host, on whichever port.
  package func rules(for host: Host) -> [Rule] {
    entries(for: host)
  }
}

extension Audience {
  /// The entries, as the configuration writes them.
  package var writtenEntries: [String] { entries }
}
