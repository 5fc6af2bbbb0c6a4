import SallyportPolicy

/// What one entry of `servers` opens, apart from its host and ports.
struct Opening: Hashable {
  var audience: ImportedAudience
  var onlyKind: Rule.Kind?
  /// The position of the parent proxy, or nil to go direct.
  var parent: Int?
  /// The classes of addresses at which the server may be.
  var addressClasses: Set<Int> = [0]
}

/// Works out the one entry that a class of hosts and ports may have. The entry admits nobody whom Squid might refuse.
final class OpeningPlanner {
  /// What Squid surely does with one class of requests.
  private struct Verdict {
    let evaluator: ListEvaluator
    /// Whom it allows.
    let allowed: UserCondition
    /// Whom it allows, and may serve without a parent.
    let direct: UserCondition
  }

  let finder: AudienceFinder
  /// The lines of `http_access` that allow something which no entry opens.
  private(set) var narrowedLines: Set<SquidDirective.Location> = []
  /// The lines of `http_access` that allow something which an entry opens.
  private(set) var carriedLines: Set<SquidDirective.Location> = []

  private let squid: SquidConfiguration
  private let classes: RequestClasses
  private let trustsParentWithAddresses: Bool

  /// - Parameters:
  ///   - squid: The lists.
  ///   - classes: The classes of requests.
  ///   - trustsParentWithAddresses: Whether a name may go to a parent although Squid refuses some addresses. The
  ///     gateway does not resolve such a name.
  init(_ squid: SquidConfiguration, classes: RequestClasses, trustsParentWithAddresses: Bool) {
    self.squid = squid
    self.classes = classes
    self.trustsParentWithAddresses = trustsParentWithAddresses
    finder = AudienceFinder(acls: squid.table.acls)
  }

  /// Returns the opening for each class of ports, or nil where there is none.
  ///
  /// - Parameters:
  ///   - host: The signature of the hosts.
  ///   - addresses: The signatures of the addresses that they may have.
  func openings(of host: Signature, at addresses: [Signature]) -> [Opening?] {
    classes.ports.map { ports in
      let target = host.adding(ports.signature)
      let verdicts = addresses.map { self.verdicts(on: target.adding($0)) }
      let opening =
        parentOpening(of: target, verdicts, usualKind: ports.usualKind)
        ?? directOpening(verdicts, usualKind: ports.usualKind)
      noteLines(in: verdicts, under: opening)
      return opening
    }
  }

  private typealias Verdicts = [Rule.Kind: Verdict]

  private func verdicts(on signature: Signature) -> Verdicts {
    Rule.Kind.allCases.reduce(into: [:]) { verdicts, kind in
      let evaluator = ListEvaluator(acls: squid.table.acls, signature: signature.adding(classes.kinds[kind] ?? [:]))
      let filters = squid.filters.sorted { $0.key < $1.key }.map(\.value).filter { $0.kind ?? kind == kind }
      let allowed = UserCondition.allOf(
        [.constant(!squid.mayRefuseAll), evaluator.condition(that: squid.httpAccess, allows: true)]
          + filters.map { evaluator.condition(that: $0.list, allows: $0.passesIfAllowed) })
      let mayGoDirect = UserCondition.anyOf([
        evaluator.condition(that: squid.alwaysDirect, allows: true),
        evaluator.condition(that: squid.neverDirect, allows: false),
      ])
      verdicts[kind] = Verdict(evaluator: evaluator, allowed: allowed, direct: .allOf([allowed, mayGoDirect]))
    }
  }

  /// Returns the opening for the first class of addresses that has one, with all classes that admit as many.
  private func directOpening(_ verdicts: [Verdicts], usualKind: Rule.Kind) -> Opening? {
    for first in verdicts {
      guard var opening = opening(usualKind: usualKind, where: { first[$0]?.direct ?? .constant(false) }) else {
        continue
      }
      let kinds = opening.onlyKind.map { [$0] } ?? Rule.Kind.allCases
      let own = kinds.compactMap { first[$0]?.direct }
      let admitting = verdicts.indices.filter { index in
        let other = kinds.compactMap { verdicts[index][$0]?.direct }
        return other == own || finder.audience(for: .allOf(own + other)) == opening.audience
      }
      opening.addressClasses = Set(admitting)
      return opening
    }
    return nil
  }

  /// Returns the opening through the first parent that may be used, if Squid may insist on one.
  private func parentOpening(of target: Signature, _ verdicts: [Verdicts], usualKind: Rule.Kind) -> Opening? {
    guard let usual = verdicts.first, usual.values.contains(where: { $0.direct != $0.allowed }) else { return nil }
    // The gateway never learns the address, so every one must do, and so must none.
    let required = trustsParentWithAddresses ? [usual] : verdicts + [self.verdicts(on: target)]
    for (position, parent) in squid.parents.enumerated() {
      let opening = opening(usualKind: usualKind) { kind in
        let conditions = required.compactMap { $0[kind] }.flatMap {
          [$0.allowed, $0.evaluator.condition(that: parent.access, allows: true)]
        }
        return .allOf(conditions)
      }
      guard var opening else { continue }
      opening.parent = position
      opening.addressClasses = trustsParentWithAddresses ? [0] : Set(verdicts.indices)
      return opening
    }
    return nil
  }

  /// Chooses the kinds and the audience. A port has one entry, so where the kinds differ the usual one goes first.
  private func opening(usualKind: Rule.Kind, where condition: (Rule.Kind) -> UserCondition) -> Opening? {
    let both = finder.audience(for: .allOf(Rule.Kind.allCases.map(condition)))
    for kind in [usualKind, usualKind == .tunnels ? .requests : .tunnels] {
      let audience = finder.audience(for: condition(kind))
      if !audience.isEmpty { return Opening(audience: audience, onlyKind: audience == both ? nil : kind) }
    }
    return nil
  }

  /// Notes which lines the opening carries over, and which allow more than it does.
  private func noteLines(in verdicts: [Verdicts], under opening: Opening?) {
    let allowLines = squid.httpAccess.lines.filter(\.isAllow)
    for (addressClass, byKind) in verdicts.enumerated() {
      for (kind, verdict) in byKind where verdict.allowed != .constant(false) {
        let covering = opening.flatMap {
          $0.onlyKind ?? kind == kind && $0.addressClasses.contains(addressClass) ? $0 : nil
        }
        let matches = allowLines.map { ($0.location, verdict.evaluator.condition(that: $0.terms, match: true)) }
          .filter { $1 != .constant(false) }
        for user in finder.usersLeftOut(of: covering?.audience ?? ImportedAudience(), meeting: verdict.allowed) {
          let location = matches.first { finder.holds($1, forExactly: user) }?.0
          if let location = location ?? squid.httpAccess.lines.last?.location { narrowedLines.insert(location) }
        }
        guard let audience = covering?.audience else { continue }
        for (location, match) in matches where !carriedLines.contains(location) {
          if finder.hasExample(in: audience, meeting: match) { carriedLines.insert(location) }
        }
      }
    }
  }
}
