import SallyportPolicy
import SallyportWire

/// The reading of an ACL's values. Where it is not certain that Squid matches one, it may match, which opens nothing.
extension ACL {
  /// The schemes that Squid knows and the gateway never carries.
  private static let otherSchemes: Set = ["ftp", "cache_object", "gopher", "wais", "urn", "whois", "icp", "htcp"]

  /// Adds a value. Returns why it is not carried over as it is, if so. That never repeats the value, since the file
  /// may be one of passwords.
  mutating func add(_ value: String, _ truth: Truth) -> String? {
    switch subject {
    case .domain: return add(domain: value, truth)
    case .address:
      guard let isCertain = addresses.add(value, truth) else { return giveUp("a value is no address or range") }
      return isCertain
        ? nil : "Squid may ignore a range, as it does one that overlaps an earlier one, so that range opens nothing"
    case .port:
      let ends = value.split(separator: "-", omittingEmptySubsequences: false).map { Self.port(String($0)) }
      guard truth == .yes, ends.count <= 2, let first = ends[0], let last = ends[ends.count - 1], first <= last else {
        return giveUp("a value is no port or range")
      }
      ports.append(first...last)
      return nil
    case .kind: return type == "method" ? add(method: value, truth) : add(scheme: value.lowercased(), truth)
    case .user, .group: return add(name: value, truth)
    case .combination, .source, .time, .other: return nil
    }
  }

  /// Makes the ACL one that may match anything, and returns the reason.
  mutating func giveUp(_ reason: String) -> String {
    fallback = max(fallback, .maybe)
    return reason
  }

  private mutating func add(domain value: String, _ truth: Truth) -> String? {
    let bare = String(value.drop { $0 == "." })
    switch Host(bare) {
    case .name(let name):
      // Squid takes the final dot off a request's host, but not off a value.
      let isPlain = !value.hasSuffix(".") && !value.hasPrefix("..")
      for pattern in [HostPattern.exact(.name(name))] + (value.hasPrefix(".") ? [.below(name)] : []) {
        domains[pattern] = max(domains[pattern] ?? .no, isPlain ? truth : .maybe)
      }
      return isPlain ? nil : "a name has a dot too many, so it opens nothing"
    case .address(let address):
      // Squid compares the text, which for IPv6 has many spellings.
      let isPlain = address.isV4 && address.description == value
      addresses.add(AddressSpan(isV4: address.isV4, bits: address.bits...address.bits), isPlain ? truth : .maybe)
      return nil
    case nil:
      // Such as `.2.3`, which matches the end of an address.
      if bare.allSatisfy({ $0.isNumber || $0 == "." }) { addresses.add(.allV4, .maybe) }
      return "a value is no host name, so it is left out; Squid matches no host with it either"
    }
  }

  private mutating func add(method: String, _ truth: Truth) -> String? {
    switch method.uppercased() {
    case "CONNECT": raise(.tunnels, to: method == "CONNECT" ? truth : .maybe)
    case "TRACE": break
    case "PURGE": return "PURGE is for Squid's cache; the gateway has none, and forwards it like any method"
    default:
      raise(.requests, to: .maybe)
      return "a rule can't tell methods apart, other than CONNECT"
    }
    return nil
  }

  private mutating func add(scheme: String, _ truth: Truth) -> String? {
    guard !Self.otherSchemes.contains(scheme) else { return nil }
    raise(.requests, to: .maybe)
    if scheme != "http" { raise(.tunnels, to: .maybe) }
    return "a rule can't tell schemes apart"
  }

  private mutating func raise(_ kind: Rule.Kind, to truth: Truth) {
    kinds[kind] = max(kinds[kind] ?? .no, truth)
  }

  private mutating func add(name value: String, _ truth: Truth) -> String? {
    let name = String(decoding: ArraySlice(value.utf8).percentDecoded, as: UTF8.self)
    // A line of a password file has a colon.
    let isUsable = name.unicodeScalars.allSatisfy { $0 >= " " && $0 != ":" && $0 != "\u{FFFD}" }
    guard isUsable, !name.isEmpty, !name.hasPrefix(" ") else { return giveUp("a value is no name in UTF-8") }
    guard name == value else {
      // Whether Squid decodes a name depends on its release.
      for spelling in [name, value] { names[spelling] = max(names[spelling] ?? .no, .maybe) }
      return "Squid may not decode the % in a name, so that name is only ever kept out; write it with its spaces in "
        + "a file of values"
    }
    names[name] = max(names[name] ?? .no, truth)
    return nil
  }

  /// Reads a port in decimal. A zero in front may mean octal.
  private static func port(_ text: String) -> UInt16? {
    UInt16(text).flatMap { "\($0)" == text ? $0 : nil }
  }
}
