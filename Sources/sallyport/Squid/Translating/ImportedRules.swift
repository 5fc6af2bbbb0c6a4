import SallyportConfiguration
import SallyportPolicy
import SallyportWire

/// The `servers` and `deny` that a squid.conf becomes.
///
/// Squid takes the first line that matches, and the gateway the most specific host. So no line is translated by itself.
/// Each class of hosts gets what Squid's whole list gives it, and has entries if that differs from what the next wider
/// pattern would give it.
struct ImportedRules {
  /// One entry of `servers`. One without an `allow` keeps a wider entry from opening its host.
  struct Entry: Equatable {
    let host: HostPattern
    var ports: [ClosedRange<UInt16>] = []
    var onlyKind: Rule.Kind?
    var allow: [String] = []
    var except: [String] = []
    var networks: [IPRange] = []
    var parent: Int?
  }

  /// The opening for each class of ports.
  private typealias Plan = [Opening?]

  /// The most evaluations of a line that an import may take.
  private static let maxSteps = 100_000_000

  private(set) var servers: [Entry] = []
  private(set) var deny: [HostPattern] = []
  /// Whether targets that are written as addresses are closed although other hosts are open.
  private(set) var closesAddresses = false
  let planner: OpeningPlanner

  private let classes: RequestClasses
  /// The classes of addresses that are in `deny`.
  private var deniedClasses: Set<Int> = []

  init(_ squid: SquidConfiguration, trustsParentWithAddresses: Bool = false) throws(CommandFailure) {
    let lists =
      [squid.httpAccess, squid.alwaysDirect, squid.neverDirect] + squid.filters.values.map(\.list)
      + squid.parents.map(\.access)
    let lines = lists.flatMap(\.lines)
    let classes = RequestClasses(
      acls: squid.table.acls, used: Set(squid.table.positions(in: lines.flatMap(\.terms))),
      completesShortNames: squid.dns.searchDomain != nil)
    let planner = OpeningPlanner(squid, classes: classes, trustsParentWithAddresses: trustsParentWithAddresses)
    self.classes = classes
    self.planner = planner

    let names = Set(classes.names.values)
    let literals = Set(classes.blocks.map(\.signature))
    let targets = (names.count * classes.addresses.count + literals.count) * classes.ports.count
    guard targets * lines.count <= Self.maxSteps else {
      throw .cannotImport(lines[0].location.file, "its ACLs divide the targets into too many classes")
    }
    let namePlans = Dictionary(
      uniqueKeysWithValues: names.map { ($0, planner.openings(of: $0, at: classes.addresses)) })
    let literalPlans = Dictionary(uniqueKeysWithValues: literals.map { ($0, planner.openings(of: $0, at: [[:]])) })
    guard !planner.finder.isExhausted else {
      throw .cannotImport(lines[0].location.file, "its lines combine too many users and groups")
    }
    let plans = classes.names.mapValues { namePlans[$0] ?? [] }
    let blockPlans = classes.blocks.map { literalPlans[$0.signature] ?? [] }

    denyAddresses(closedIn: Array(namePlans.values), and: blockPlans)
    addNames(plans)
    for family in [AddressSpan.allV4, .allV6] { addAddresses(of: family, blockPlans, below: plans[.any] ?? []) }
  }

  /// Puts the addresses that nothing opens into `deny`, which is shorter than `networks` of all the others.
  private mutating func denyAddresses(closedIn namePlans: [Plan], and blockPlans: [Plan]) {
    var open = Set(namePlans.joined().flatMap { $0?.addressClasses ?? [] })
    guard open.contains(0) else { return }
    open.formUnion(zip(classes.blocks, blockPlans).filter { $1.isOpen }.map(\.0.addressClass))
    deniedClasses = Set(classes.addresses.indices).subtracting(open)
    deny += classes.blocks.filter { deniedClasses.contains($0.addressClass) }.map(\.span).ranges.map(Self.pattern)
  }

  private mutating func addNames(_ plans: [HostPattern: Plan]) {
    let aboveOpenNames = Set(plans.filter(\.value.isOpen).keys.flatMap(\.wider))
    let sorted = plans.map { (host: $0.key, plan: $0.value, key: $0.key.sortKey) }.sorted { $0.key < $1.key }
    for (host, plan, _) in sorted {
      let inherited = host.wider.lazy.compactMap { plans[$0] }.first ?? plan.map { _ in nil }
      guard plan != inherited else { continue }
      // `deny` wins over every entry, so it can't have a wildcard with an open name below it.
      guard plan.isOpen || aboveOpenNames.contains(host) else {
        deny.append(host)
        continue
      }
      servers += entries(for: host, plan) { networks(of: $0, host: host) }
    }
  }

  /// Adds the entries for targets that are written as addresses, where `*` would not give them what Squid did.
  private mutating func addAddresses(of family: AddressSpan, _ blockPlans: [Plan], below catchAll: Plan) {
    let blocks = zip(classes.blocks, blockPlans).filter { block, _ in
      block.span.isV4 == family.isV4 && !deniedClasses.contains(block.addressClass)
    }
    func inherited(by block: RequestClasses.AddressBlock) -> Plan {
      catchAll.map { opening in
        guard var opening, opening.parent != nil || opening.addressClasses.contains(block.addressClass) else {
          return nil
        }
        opening.addressClasses = [0]
        return opening
      }
    }
    // If the widest block needs an entry, that is one for the whole family, and the others are exceptions to it.
    var common: Plan?
    if let (widest, plan) = blocks.max(by: { $0.0.span.width < $1.0.span.width }), plan != inherited(by: widest) {
      common = plan
      closesAddresses = closesAddresses || !plan.isOpen
      addEntries(for: [family], plan)
    }
    let exceptions = blocks.filter { $1 != common ?? inherited(by: $0) }
    for plan in exceptions.map(\.1).uniqued(by: \.self) {
      addEntries(for: exceptions.filter { $1 == plan }.map(\.0.span), plan)
    }
  }

  private mutating func addEntries(for spans: [AddressSpan], _ plan: Plan) {
    for range in spans.ranges {
      // A range reaches loopback and link-local addresses only if `networks` names them.
      let isSpecial = [.loopback, .linkLocal].contains(range.first.scope) && range.first != range.last
      servers += entries(for: Self.pattern(range), plan) { _ in isSpecial ? [range] : [] }
    }
  }

  private func entries(for host: HostPattern, _ plan: Plan, networks: (Opening) -> [IPRange]) -> [Entry] {
    guard plan.isOpen else { return [Entry(host: host)] }
    let names = planner.finder.classes
    return plan.compactMap(\.self).uniqued(by: \.self).map { opening in
      Entry(
        host: host, ports: zip(classes.ports, plan).filter { $1 == opening }.flatMap(\.0.ranges).merged,
        onlyKind: opening.onlyKind,
        allow: opening.audience.isEveryone ? ["everyone"] : opening.audience.allowed.flatMap { names[$0].entries },
        except: opening.audience.excepted.flatMap { names[$0].entries },
        networks: opening.parent == nil ? networks(opening) : [], parent: opening.parent)
    }
  }

  private func networks(of opening: Opening, host: HostPattern) -> [IPRange] {
    let open = opening.addressClasses.union(opening.addressClasses.contains(0) ? deniedClasses : [])
    // Without `networks`, `*` would reach only public addresses, where Squid reached the intranet too.
    guard open.count < classes.addresses.count || host == .any else { return [] }
    return classes.blocks.filter { open.contains($0.addressClass) }.map(\.span).ranges
  }

  private static func pattern(_ range: IPRange) -> HostPattern {
    range.first == range.last ? .exact(.address(range.first)) : .range(range)
  }
}

extension [Opening?] {
  fileprivate var isOpen: Bool { contains { $0 != nil } }
}

extension AddressSpan {
  fileprivate var width: UInt128 { bits.upperBound - bits.lowerBound }
}

extension HostPattern {
  /// A text by which the patterns of one domain sort together, and `*` last.
  fileprivate var sortKey: String {
    self == .any ? "~" : description.split(separator: ".").reversed().joined(separator: " ")
  }
}

extension [ClosedRange<UInt16>] {
  /// These ranges, which don't overlap, in rising order and with neighbours joined.
  fileprivate var merged: [ClosedRange<UInt16>] {
    sorted { $0.lowerBound < $1.lowerBound }.reduce(into: []) { merged, range in
      guard let last = merged.last, last.upperBound + 1 == range.lowerBound else { return merged.append(range) }
      merged[merged.count - 1] = last.lowerBound...range.upperBound
    }
  }
}
