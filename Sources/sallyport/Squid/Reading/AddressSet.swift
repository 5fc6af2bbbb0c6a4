import SallyportWire

/// Consecutive addresses of one family.
struct AddressSpan: Hashable {
  static let allV4 = AddressSpan(isV4: true, bits: IPAddress(v4: 0).bits...IPAddress(v4: .max).bits)
  static let allV6 = AddressSpan(isV4: false, bits: 0...UInt128.max)

  let isV4: Bool
  let bits: ClosedRange<UInt128>

  /// The fewest CIDR ranges that make it up.
  var ranges: [IPRange] {
    var ranges: [IPRange] = []
    var first = bits.lowerBound
    while true {
      var range = IPRange(around: IPAddress(bits: first), prefixLength: 128 - first.trailingZeroBitCount)
      while range.last.bits > bits.upperBound {
        range = IPRange(around: range.first, prefixLength: range.prefixLength + 1)
      }
      // A piece of IPv6 that starts in the IPv4-mapped block would be read as IPv4.
      if range.first.isV4 == isV4 { ranges.append(range) }
      guard range.last.bits < bits.upperBound else { return ranges }
      first = range.last.bits + 1
    }
  }

  /// Returns the two as one, if `next` starts right after this.
  func joined(with next: AddressSpan) -> AddressSpan? {
    guard isV4 == next.isV4, bits.upperBound < .max, bits.upperBound + 1 == next.bits.lowerBound else { return nil }
    return AddressSpan(isV4: isV4, bits: bits.lowerBound...next.bits.upperBound)
  }
}

extension [AddressSpan] {
  /// The CIDR ranges of these spans, which must be in rising order.
  var ranges: [IPRange] {
    var joined: [AddressSpan] = []
    for span in self {
      if let both = joined.last?.joined(with: span) { joined[joined.count - 1] = both } else { joined.append(span) }
    }
    return joined.flatMap(\.ranges)
  }
}

/// The addresses of an ACL.
struct AddressSet {
  /// The spans that surely match, by family. They are in rising order and don't overlap.
  private var certain: [Bool: [AddressSpan]] = [:]
  /// The spans that may match.
  private var uncertain: [AddressSpan] = []

  var spans: [AddressSpan] { certain.values.joined() + uncertain }

  func truth(at address: UInt128, isV4: Bool) -> Truth {
    if firstCertain(from: address, isV4: isV4).span?.bits.contains(address) == true { return .yes }
    return uncertain.contains { $0.isV4 == isV4 && $0.bits.contains(address) } ? .maybe : .no
  }

  /// Adds a span, and returns whether it surely matches. Some releases of Squid drop one that overlaps an earlier one.
  @discardableResult mutating func add(_ span: AddressSpan, _ truth: Truth = .yes) -> Bool {
    let (index, next) = firstCertain(from: span.bits.lowerBound, isV4: span.isV4)
    if let next, span.bits.clamped(to: next.bits) == span.bits { return true }
    guard truth == .yes, next?.bits.overlaps(span.bits) != true else {
      uncertain.append(span)
      return false
    }
    certain[span.isV4, default: []].insert(span, at: index)
    return true
  }

  /// Adds a value of a `dst` ACL. Returns whether it surely matches, or nil if it is no address or range.
  mutating func add(_ value: String, _ truth: Truth) -> Bool? {
    if Self.wordsForAll.contains(value) { return [add(.allV4, truth), add(.allV6, truth)].allSatisfy(\.self) }
    // Squid 5 matches no destination with `ipv4`.
    if value == "ipv4" || value == "ipv6" { return add(value == "ipv4" ? .allV4 : .allV6, .maybe) }

    let parts = value.split(separator: "/", maxSplits: 1, omittingEmptySubsequences: false)
    let ends = parts[0].split(separator: "-", maxSplits: 1, omittingEmptySubsequences: false).map(String.init)
    guard let first = IPAddress(ends[0]), let last = IPAddress(ends[ends.count - 1]), first.bits <= last.bits,
      ends.allSatisfy({ $0.contains(":") != first.isV4 }), first.isV4 == last.isV4,
      let prefixLength = parts.count == 1 ? 128 : Self.prefixLength(String(parts[1]), isV4: first.isV4)
    else { return nil }
    let lowest = IPRange(around: first, prefixLength: prefixLength).first
    let bits = lowest.bits...IPRange(around: last, prefixLength: prefixLength).last.bits
    // Squid keeps IPv4 addresses in the IPv4-mapped block, so an IPv6 range around that may match them.
    if !first.isV4, bits.overlaps(AddressSpan.allV4.bits) { add(.allV4, .maybe) }
    return add(AddressSpan(isV4: first.isV4, bits: bits), truth)
  }

  /// The values that Squid takes for every address of both families.
  static let wordsForAll: Set = ["all", "0/0", "0.0.0.0/0", "0.0.0.0/0.0.0.0", "0.0.0.0-255.255.255.255"]

  /// Reads a prefix length or a netmask, and counts it in the 128 bits of IPv6. Squid has its own meanings for 0.
  private static func prefixLength(_ text: String, isV4: Bool) -> Int? {
    if isV4, let mask = IPAddress(text)?.v4 {
      return mask != 0 && mask.nonzeroBitCount + mask.trailingZeroBitCount == 32 ? 96 + mask.nonzeroBitCount : nil
    }
    guard let length = Int(text), (1...(isV4 ? 32 : 128)).contains(length) else { return nil }
    return isV4 ? 96 + length : length
  }

  /// Finds the first certain span that doesn't end before `address`.
  private func firstCertain(from address: UInt128, isV4: Bool) -> (index: Int, span: AddressSpan?) {
    let spans = certain[isV4] ?? []
    var low = 0
    var high = spans.count
    while low < high {
      let middle = (low + high) / 2
      if spans[middle].bits.upperBound < address { low = middle + 1 } else { high = middle }
    }
    return (low, low < spans.count ? spans[low] : nil)
  }
}
