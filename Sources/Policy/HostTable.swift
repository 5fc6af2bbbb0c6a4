import SallyportWire

/// Finds the value of the most specific pattern that matches a host, at a cost that doesn't grow with the patterns.
struct HostTable<Value: Sendable>: Sendable {
  private var exact: [Host: Value] = [:]
  private var suffixes: [Substring: Value] = [:]
  private var ranges: [IPRange: Value] = [:]
  private var fallback: Value?
  /// The prefix lengths that occur in `ranges`, longest first.
  private let prefixLengths: [Int]

  init(_ entries: some Sequence<(key: HostPattern, value: Value)>) {
    for (pattern, value) in entries {
      switch pattern {
      case .exact(let host): exact[host] = value
      case .below(let suffix): suffixes[suffix[...]] = value
      case .range(let range): ranges[range] = value
      case .any: fallback = value
      }
    }
    prefixLengths = Set(ranges.keys.map(\.prefixLength)).sorted(by: >)
  }

  /// The value of exactly this pattern.
  subscript(pattern: HostPattern) -> Value? {
    switch pattern {
    case .exact(let host): exact[host]
    case .below(let suffix): suffixes[suffix[...]]
    case .range(let range): ranges[range]
    case .any: fallback
    }
  }

  func bestMatch(for host: Host) -> Value? {
    if let value = exact[host] { return value }
    switch host {
    case .name(let name): return longestSuffix(of: name) ?? fallback
    case .address(let address): return longestPrefix(of: address) ?? fallback
    }
  }

  /// Whether one pattern here matches every host that `pattern` does.
  func covers(_ pattern: HostPattern) -> Bool {
    if fallback != nil { return true }
    switch pattern {
    case .exact(let host): return bestMatch(for: host) != nil
    case .below: return longestSuffix(of: pattern.description) != nil
    case .range(let range): return longestPrefix(of: range.first, atMost: range.prefixLength) != nil
    case .any: return false
    }
  }

  /// Whether a pattern here other than `pattern` itself matches every host that it does.
  func coversWithWiderPattern(_ pattern: HostPattern) -> Bool {
    switch pattern {
    case .any: false
    case _ where fallback != nil: true
    case .exact(.name(let name)): longestSuffix(of: name) != nil
    case .exact(.address(let address)): longestPrefix(of: address) != nil
    case .below(let suffix): longestSuffix(of: suffix) != nil
    case .range(let range): longestPrefix(of: range.first, atMost: range.prefixLength - 1) != nil
    }
  }

  private func longestSuffix(of name: String) -> Value? {
    guard !suffixes.isEmpty else { return nil }
    var rest = name[...].utf8
    while let dot = rest.firstIndex(of: UInt8(ascii: ".")) {
      rest = rest[rest.index(after: dot)...]
      if let value = suffixes[Substring(rest)] { return value }
    }
    return nil
  }

  private func longestPrefix(of address: IPAddress, atMost longest: Int = 128) -> Value? {
    for length in prefixLengths where length <= longest {
      let range = IPRange(around: address, prefixLength: length)
      if range.contains(address), let value = ranges[range] { return value }
    }
    return nil
  }
}
