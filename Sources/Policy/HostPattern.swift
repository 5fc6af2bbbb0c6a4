package import SallyportWire

/// What a rule's `host` or an entry of `deny` matches.
package enum HostPattern: Hashable, Sendable {
  case exact(Host)
  /// `*.suffix`: names at any depth below it, and not the suffix itself.
  case below(String)
  /// A range of addresses, which matches only targets that are written as addresses.
  case range(IPRange)
  case any

  package func matches(_ host: Host) -> Bool {
    HostTable([(self, ())]).bestMatch(for: host) != nil
  }
}

extension HostPattern: LosslessStringConvertible {
  package init?(_ text: String) {
    if text == "*" {
      self = .any
    } else if text.hasPrefix("*."), case .name(let suffix) = Host(String(text.dropFirst(2))) {
      self = .below(suffix)
    } else if let host = Host(text) {
      self = .exact(host)
    } else if let range = IPRange(text) {
      self = range.first == range.last ? .exact(.address(range.first)) : .range(range)
    } else {
      return nil
    }
  }

  package var description: String {
    switch self {
    case .exact(.name(let name)): name
    case .exact(.address(let address)): address.description
    case .below(let suffix): "*.\(suffix)"
    case .range(let range): range.description
    case .any: "*"
    }
  }
}
