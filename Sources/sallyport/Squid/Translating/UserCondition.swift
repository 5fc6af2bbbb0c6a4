/// What must hold of a user, once all else about a request is known. It holds only for users for whom that is certain.
indirect enum UserCondition: Hashable {
  case constant(Bool)
  /// The ACL at this position surely names the user or one of their groups.
  case member(Int)
  /// It surely does not.
  case nonMember(Int)
  case all([UserCondition])
  case any([UserCondition])

  static func allOf(_ conditions: some Sequence<UserCondition>) -> UserCondition {
    var parts: [UserCondition] = []
    for condition in conditions {
      switch condition {
      case .constant(true): continue
      case .constant(false): return condition
      case .all(let inner): parts += inner
      default: parts.append(condition)
      }
    }
    return parts.count > 1 ? .all(parts) : parts.first ?? .constant(true)
  }

  static func anyOf(_ conditions: some Sequence<UserCondition>) -> UserCondition {
    var parts: [UserCondition] = []
    for condition in conditions {
      switch condition {
      case .constant(false): continue
      case .constant(true): return condition
      case .any(let inner): parts += inner
      default: parts.append(condition)
      }
    }
    return parts.count > 1 ? .any(parts) : parts.first ?? .constant(false)
  }

  func holds(where truth: (_ acl: Int) -> Truth) -> Bool {
    switch self {
    case .constant(let holds): holds
    case .member(let acl): truth(acl) == .yes
    case .nonMember(let acl): truth(acl) == .no
    case .all(let parts): parts.allSatisfy { $0.holds(where: truth) }
    case .any(let parts): parts.contains { $0.holds(where: truth) }
    }
  }

  /// Returns the ACLs that help to meet it, or those that stand in the way.
  func acls(helping: Bool) -> Set<Int> {
    switch self {
    case .constant: []
    case .member(let acl): helping ? [acl] : []
    case .nonMember(let acl): helping ? [] : [acl]
    case .all(let parts), .any(let parts): parts.reduce(into: []) { $0.formUnion($1.acls(helping: helping)) }
    }
  }
}

/// What the ACLs say about a class of requests, by their positions. An ACL that is absent has its `fallback`.
typealias Signature = [Int: Truth]

extension Signature {
  func adding(_ other: Signature) -> Signature {
    merging(other) { Swift.max($0, $1) }
  }
}

/// Evaluates Squid's lists for one class of requests, as far as that is possible without a user.
struct ListEvaluator {
  let acls: [ACL]
  let signature: Signature

  /// Returns the condition under which the list surely gives this answer.
  func condition(that list: SquidAccessList, allows: Bool) -> UserCondition {
    var steps: [(givesAnswer: Bool, condition: UserCondition)] = []
    var result = UserCondition.constant(list.allowsOtherwise == allows)
    for line in list.lines {
      // A line with this answer counts if it surely matches. One with the other is passed only if it surely does not.
      let givesAnswer = line.isAllow == allows
      let condition = condition(that: line.terms, match: givesAnswer)
      if condition == .constant(givesAnswer) {
        result = condition
        break
      }
      if condition != .constant(!givesAnswer) { steps.append((givesAnswer, condition)) }
    }
    for step in steps.reversed() {
      result = step.givesAnswer ? .anyOf([step.condition, result]) : .allOf([step.condition, result])
    }
    return result
  }

  /// Returns the condition under which all the terms surely match, or under which one surely does not.
  func condition(that terms: [ACL.Term], match: Bool) -> UserCondition {
    let conditions = terms.lazy.map { condition(thatACL: $0.acl, matches: match != $0.isNegated) }
    return match ? .allOf(conditions) : .anyOf(conditions)
  }

  private func condition(thatACL position: Int, matches: Bool) -> UserCondition {
    let known = UserCondition.constant(max(acls[position].fallback, signature[position] ?? .no) == Truth(matches))
    let parts: [UserCondition]
    switch acls[position].subject {
    case .user, .group: parts = [matches ? .member(position) : .nonMember(position)]
    case .combination: parts = acls[position].alternatives.map { condition(that: $0, match: matches) }
    default: return known
    }
    return matches ? .anyOf([known] + parts) : .allOf([known] + parts)
  }
}
