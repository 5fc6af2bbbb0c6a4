extension Audience {
  /// Returns the entries that name an identity, as `allow` writes them. It goes through the identity's names and not
  /// through the entries, so a long list costs little.
  package func entries(naming identity: Identity) -> [String] {
    guard !isEveryone else { return entries }
    let caseless = identity.caselessNames.groups.filter(caselessGroups.contains).map(\.text)
    let named = Set(identity.exactGroups.filter(groups.contains) + caseless)
    let app = identity.app.flatMap { apps.contains($0) ? $0 : nil }
    let alone = Identity(user: identity.user, caselessNames: .init(includesUser: identity.caselessNames.includesUser))
    return Audience(users: includes(alone) ? [identity.user] : [], groups: named, apps: app.map { [$0] } ?? []).entries
  }
}
