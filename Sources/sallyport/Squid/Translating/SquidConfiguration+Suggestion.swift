extension SquidConfiguration {
  /// Whether it has anything that a suggestion would pass over.
  var mayHaveSuggestion: Bool {
    mayRefuseAll || !filters.isEmpty || !parents.isEmpty
      || !table.acls(in: httpAccess.lines.flatMap(\.terms)).allSatisfy(\.isExpressible)
  }

  /// Returns this configuration as its operator may want it on the gateway. That opens more than Squid did, so it is
  /// only ever written as a comment.
  ///
  /// A set of client addresses becomes a group of its name, unless the line names users too. Times of day hold, and a
  /// line that refuses by something else that can't be expressed is dropped.
  ///
  /// - Parameter includesLocalhost: Whether `localhost` becomes a group too. Nearly every file allows it, for tests.
  func suggestion(includesLocalhost: Bool) -> SquidConfiguration {
    var suggestion = self
    suggestion.mayRefuseAll = false
    suggestion.filters = filters.filter { $0.value.passesIfAllowed && $0.key != "ssl_bump" }
    for (position, acl) in table.acls.enumerated() where acl.subject == .source && !acl.isExpressible {
      guard includesLocalhost || acl.name != "localhost" else { continue }
      suggestion.table.acls[position] = ACL(name: acl.name, type: acl.type, subject: .group)
      _ = suggestion.table.acls[position].add(acl.name, .yes)
    }
    let relaxed = suggestion.table
    suggestion.httpAccess.lines = httpAccess.lines.compactMap { relaxing($0, with: relaxed) }
    for (name, filter) in suggestion.filters {
      suggestion.filters[name]?.list.lines = filter.list.lines.compactMap { relaxing($0, with: relaxed) }
    }
    return suggestion
  }

  private func relaxing(_ line: SquidAccessList.Line, with relaxed: ACLTable) -> SquidAccessList.Line? {
    func subject(of term: ACL.Term) -> ACL.Subject { table.acls[term.acl].subject }
    guard line.isAllow else {
      // Every client of the gateway is known, which is what `deny !localnet` was after.
      let keepsStrangersOut = line.terms.contains { $0.isNegated && subject(of: $0) == .source }
      return !keepsStrangersOut && relaxed.acls(in: line.terms).allSatisfy(\.isExpressible) ? line : nil
    }
    let namesUsers = line.terms.contains { !$0.isNegated && [.user, .group].contains(subject(of: $0)) }
    var line = line
    line.terms.removeAll { subject(of: $0) == .time || namesUsers && subject(of: $0) == .source }
    return line
  }
}
