package import SallyportWire

/// Turns credentials into identities, with the groups that the configuration adds.
package struct UserDirectory: Sendable {
  private var addedGroups: [String: [String]] = [:]
  private var addedGroupsInAnyCase: [CaselessName: [String]] = [:]
  private var tokens: [Digest: Identity] = [:]

  /// - Parameters:
  ///   - tokens: The owner of each token, by the token's SHA-256.
  ///   - groups: The users in each group.
  package init(tokens: [Digest: Identity] = [:], groups: [String: [String]] = [:]) {
    for (group, users) in groups {
      for user in users {
        addedGroups[user, default: []].append(group)
        addedGroupsInAnyCase[CaselessName(user), default: []].append(group)
      }
    }
    self.tokens = tokens.mapValues(addingGroups(to:))
  }

  package var tokenCount: Int { tokens.count }
  package var tokenOwners: some Collection<Identity> { tokens.values }

  /// Returns a token's owner. Only digests are compared, so the time that a lookup takes says nothing about a token.
  package func identity(forToken digest: Digest) -> Identity? {
    tokens[digest]
  }

  /// For each user with an unexpired token, the different sets of groups that those tokens bring.
  package func tokenGroups(atUnixTime now: Int) -> [String: Set<Set<String>>] {
    tokens.values.reduce(into: [:]) { sets, owner in
      if owner.isValid(atUnixTime: now) { sets[owner.user, default: []].insert(Set(owner.groups)) }
    }
  }

  /// The users with a token that inherits the directory's groups.
  package var usersWithLinkedTokens: Set<String> { Set(tokens.values.filter(\.isLinked).map(\.user)) }

  /// Whether one of the user's tokens inherits the directory's groups.
  func hasLinkedToken(of user: String) -> Bool {
    tokens.values.contains { $0.isLinked && $0.user == user }
  }

  /// Adds the groups that list the user. One that lists them in another letter case still counts for `except`.
  package func addingGroups(to identity: Identity) -> Identity {
    guard let inAnyCase = addedGroupsInAnyCase[identity.caselessUser] else { return identity }
    let added = identity.caselessNames.includesUser ? inAnyCase : addedGroups[identity.user] ?? []
    return identity.adding(groups: added, exceptedGroups: inAnyCase)
  }
}
