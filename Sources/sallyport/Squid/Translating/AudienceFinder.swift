/// An entry's `allow` and `except`, as positions of `NameClass`es.
struct ImportedAudience: Hashable {
  var isEveryone = false
  var allowed: [Int] = []
  var excepted: [Int] = []

  var isEmpty: Bool { !isEveryone && allowed.isEmpty }

  func admits(memberOf classes: [Int]) -> Bool {
    (isEveryone || classes.contains(where: allowed.contains)) && !classes.contains(where: excepted.contains)
  }
}

/// The users, or the groups, that all ACLs treat alike.
struct NameClass {
  let isUser: Bool
  let names: [String]
  let signature: Signature

  var entries: [String] { names.map { (isUser ? "user:" : "group:") + $0 } }
}

/// Finds an `allow` and an `except` that admit only users who meet a condition, and as many of those as it can.
///
/// The two lists can't say everything. "In both groups" is left out, and an exception holds for all who are allowed.
final class AudienceFinder {
  /// The most classes whose pairs are tried in the search for users who are left out.
  private static let maxPairedClasses = 64
  /// The most times that an ACL is asked about a user. Past that, no condition holds.
  private static let maxSteps = 200_000_000

  let classes: [NameClass]
  var isExhausted: Bool { steps > Self.maxSteps }
  private var steps = 0
  /// The classes that each ACL names, or may name.
  private let classesByACL: [Int: [Int]]
  private var audiences: [UserCondition: ImportedAudience] = [:]
  private var losses: [UserCondition: [ImportedAudience: [[Int]]]] = [:]

  init(acls: [ACL]) {
    classes = Self.classes(of: .group, in: acls) + Self.classes(of: .user, in: acls)
    classesByACL = classes.enumerated().reduce(into: [:]) { result, each in
      for acl in each.element.signature.keys { result[acl, default: []].append(each.offset) }
    }
  }

  func audience(for condition: UserCondition) -> ImportedAudience {
    if case .constant(let holds) = condition { return ImportedAudience(isEveryone: holds) }
    if let known = audiences[condition] { return known }
    var excepted = Set(classes(in: condition, helping: false))
    func holds(for members: [Int]) -> Bool {
      // Nobody is two users.
      Set(members).count { classes[$0].isUser } > 1 || self.holds(condition, for: members, outside: excepted.contains)
    }
    let isEveryone = holds(for: [])
    var allowed = isEveryone ? [] : classes(in: condition, helping: true).filter { holds(for: [$0]) }
    // An exception is needless if those whom it keeps out meet the condition too.
    for exception in excepted.sorted() {
      let isNeedless = isEveryone ? holds(for: [exception]) : allowed.allSatisfy { holds(for: [$0, exception]) }
      if isNeedless { excepted.remove(exception) }
    }
    allowed.removeAll(where: excepted.contains)
    let audience = ImportedAudience(isEveryone: isEveryone, allowed: allowed, excepted: excepted.sorted())
    audiences[condition] = audience.isEmpty ? ImportedAudience() : audience
    return audience.isEmpty ? ImportedAudience() : audience
  }

  /// Returns examples of users who meet the condition and whom the audience keeps out, each as all of their classes.
  func usersLeftOut(of audience: ImportedAudience, meeting condition: UserCondition) -> [[Int]] {
    if let known = losses[condition]?[audience] { return known }
    let helping = classes(in: condition, helping: true)
    let relevant = Set(helping + classes(in: condition, helping: false) + audience.excepted).sorted()
    let paired = relevant.prefix(Self.maxPairedClasses)
    let pairs = paired.flatMap { first in
      paired.filter { $0 > first && !(classes[$0].isUser && classes[first].isUser) }.map { [first, $0] }
    }
    let otherGroups = helping.filter { !classes[$0].isUser && !audience.allowed.contains($0) }
    let users = ([[]] + relevant.map { [$0] } + pairs + [otherGroups]).filter {
      !audience.admits(memberOf: $0) && holds(condition, forExactly: $0)
    }
    losses[condition, default: [:]][audience] = users
    return users
  }

  /// Whether a user can be found whom the audience admits, and who meets the condition.
  func hasExample(in audience: ImportedAudience, meeting condition: UserCondition) -> Bool {
    let helping = classes(in: condition, helping: true)
    return ([[], helping] + (helping + audience.allowed).map { [$0] }).contains {
      holds(condition, forExactly: $0) && audience.admits(memberOf: $0)
    }
  }

  /// Whether the condition holds for a user who is in these classes and in no other.
  func holds(_ condition: UserCondition, forExactly members: [Int]) -> Bool {
    holds(condition, for: members) { _ in true }
  }

  /// Whether the condition holds for everybody who is in the classes of `members`, and outside the excluded others.
  private func holds(_ condition: UserCondition, for members: [Int], outside isExcluded: (Int) -> Bool) -> Bool {
    let isKnownUser = members.contains { classes[$0].isUser }
    guard !isExhausted else { return false }
    let signature = members.reduce(Signature()) { $0.adding(classes[$1].signature) }
    return condition.holds { acl in
      steps += 1
      if let truth = signature[acl] { return truth }
      let isOutside = classesByACL[acl, default: []].allSatisfy { isExcluded($0) || isKnownUser && classes[$0].isUser }
      return isOutside ? .no : .maybe
    }
  }

  private func classes(in condition: UserCondition, helping: Bool) -> [Int] {
    Set(condition.acls(helping: helping).flatMap { classesByACL[$0] ?? [] }).sorted()
  }

  private static func classes(of subject: ACL.Subject, in acls: [ACL]) -> [NameClass] {
    var signatures: [String: Signature] = [:]
    // An ACL may match another spelling of a name that it has.
    var inAnyCase: [String: Signature] = [:]
    for (position, acl) in acls.enumerated() where acl.subject == subject {
      for (name, truth) in acl.names {
        signatures[name, default: [:]][position] = truth
        inAnyCase[name.lowercased(), default: [:]][position] = .maybe
      }
    }
    let names = Dictionary(grouping: signatures.keys.sorted()) { name in
      signatures[name, default: [:]].adding(inAnyCase[name.lowercased()] ?? [:])
    }
    return names.map { NameClass(isUser: subject == .user, names: $0.value, signature: $0.key) }
      .sorted { $0.names[0] < $1.names[0] }
  }
}
