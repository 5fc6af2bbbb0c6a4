import SallyportConfiguration
import SallyportPolicy
import SallyportWire

/// All possible targets, divided into classes within which every ACL gives the same answer. Squid's lists then need to
/// be evaluated only once for each class, however many names the ACLs have.
struct RequestClasses {
  struct PortClass {
    let signature: Signature
    let ranges: [ClosedRange<UInt16>]

    /// The kind that its ports are mostly used for.
    var usualKind: Rule.Kind { ranges == [443...443] ? .tunnels : .requests }
  }

  /// Consecutive addresses that all ACLs treat alike.
  struct AddressBlock {
    let span: AddressSpan
    /// The position in `addresses` of its class, for a name that resolves to it.
    let addressClass: Int
    /// The signature of a target that is written as one of its addresses.
    let signature: Signature
  }

  /// The signature of the names for which each pattern is the most specific. `*` is one of them.
  let names: [HostPattern: Signature]
  let ports: [PortClass]
  /// The signatures of the addresses that a name may have. The first is of those that the fewest ACLs have.
  let addresses: [Signature]
  /// All addresses, in rising order.
  let blocks: [AddressBlock]
  let kinds: [Rule.Kind: Signature]

  /// - Parameters:
  ///   - acls: All ACLs.
  ///   - used: The positions of those that a list uses.
  ///   - completesShortNames: Whether `append_domain` is set, under which no ACL sees a name without a dot.
  init(acls: [ACL], used: Set<Int>, completesShortNames: Bool) {
    let acls = acls.enumerated().filter { used.contains($0.offset) }.map { (position: $0.offset, acl: $0.element) }
    names = Self.names(in: acls).filter { pattern, _ in
      guard case .exact(.name(let name)) = pattern, completesShortNames else { return true }
      return name.contains(".")
    }
    ports = Self.ports(in: acls.filter { $0.acl.subject == .port })
    (addresses, blocks) = Self.addresses(in: acls.filter { $0.acl.subject == .address || $0.acl.subject == .domain })
    kinds = acls.reduce(into: [:]) { kinds, each in
      for (kind, truth) in each.acl.kinds { kinds[kind, default: [:]][each.position] = truth }
    }
  }

  private typealias Entries = [(position: Int, acl: ACL)]

  private static func names(in acls: Entries) -> [HostPattern: Signature] {
    var own: [HostPattern: Signature] = [.any: [:]]
    for (position, acl) in acls {
      for (pattern, truth) in acl.domains { own[pattern, default: [:]][position] = truth }
    }
    return own.reduce(into: [:]) { all, each in
      all[each.key] = each.key.wider.compactMap { own[$0] }.reduce(each.value) { $0.adding($1) }
    }
  }

  private static func ports(in acls: Entries) -> [PortClass] {
    let listed = acls.flatMap(\.acl.ports) + [443...443]
    var classes: [(signature: Signature, isHTTPS: Bool, ranges: [ClosedRange<UInt16>])] = []
    for range in divide(1...UInt16.max, at: listed) {
      let signature = acls.reduce(into: Signature()) { signature, each in
        if each.acl.ports.contains(where: range.overlaps) { signature[each.position] = .yes }
      }
      let isHTTPS = range == 443...443
      if let index = classes.firstIndex(where: { $0.signature == signature && $0.isHTTPS == isHTTPS }) {
        classes[index].ranges.append(range)
      } else {
        classes.append((signature, isHTTPS, [range]))
      }
    }
    return classes.map { PortClass(signature: $0.signature, ranges: $0.ranges) }
  }

  private static func addresses(in acls: Entries) -> ([Signature], [AddressBlock]) {
    let listed = acls.flatMap(\.acl.addresses.spans)
    let spans = [AddressSpan.allV4, .allV6].flatMap { family in
      divide(family.bits, at: listed.filter { $0.isV4 == family.isV4 }.map(\.bits))
        .map { AddressSpan(isV4: family.isV4, bits: $0) }
    }
    let signatures = spans.map { Self.signatures(of: $0, in: acls) }
    // Addresses that no ACL has come first, since most names have those.
    let classes = signatures.map(\.ofName).sorted { $0.count < $1.count }.uniqued(by: \.self)
    let positions = Dictionary(uniqueKeysWithValues: zip(classes, classes.indices))
    let blocks = zip(spans, signatures).map {
      AddressBlock(span: $0, addressClass: positions[$1.ofName] ?? 0, signature: $1.ofLiteral)
    }
    return (classes, blocks)
  }

  private static func signatures(of span: AddressSpan, in acls: Entries) -> (ofName: Signature, ofLiteral: Signature) {
    var ofName = Signature()
    var ofLiteral = Signature()
    for (position, acl) in acls {
      let truth = acl.addresses.truth(at: span.bits.lowerBound, isV4: span.isV4)
      if acl.subject == .address {
        ofName[position] = min(truth, acl.usesDNS)
        ofLiteral[position] = truth
      } else {
        // Squid looks an address up in reverse, and the answer may be any name.
        ofLiteral[position] = max(truth, acl.usesDNS == .no || acl.domains.isEmpty ? .no : .maybe)
      }
    }
    return (ofName.filter { $0.value != .no }, ofLiteral.filter { $0.value != .no })
  }

  /// Divides `whole` so that no piece lies partly inside one of the ranges.
  private static func divide<Number: FixedWidthInteger>(_ whole: ClosedRange<Number>, at ranges: [ClosedRange<Number>])
    -> [ClosedRange<Number>]
  {
    let ends = ranges.filter { $0.upperBound < whole.upperBound }.map { $0.upperBound + 1 }
    let starts = Set([whole.lowerBound] + ranges.map(\.lowerBound) + ends).filter(whole.contains).sorted()
    return zip(starts, starts.dropFirst().map { $0 - 1 } + [whole.upperBound]).map { $0...$1 }
  }
}

extension HostPattern {
  /// The wildcards that match all names which this pattern does, the most specific first. The last is `*`.
  var wider: [HostPattern] {
    switch self {
    case .exact(.name(let name)), .below(let name):
      let labels = name.split(separator: ".")
      return labels.indices.dropFirst().map { .below(labels[$0...].joined(separator: ".")) } + [.any]
    case .exact(.address), .range, .any: return []
    }
  }
}
