/// The identities that an `allow` list names.
package struct Audience: Equatable, Sendable {
  package var isEveryone: Bool
  package var users: Set<String>
  package var groups: Set<String>
  package var apps: Set<String>

  package init(isEveryone: Bool = false, users: Set<String> = [], groups: Set<String> = [], apps: Set<String> = []) {
    self.isEveryone = isEveryone
    self.users = users
    self.groups = groups
    self.apps = apps
  }

  @inline(__always) package func includes(_ identity: Identity) -> Bool {
    if isEveryone { return true }
    for index in identity.groups.indices where groups.contains(identity.groups[index]) { return true }
    return users.contains(identity.user) || identity.app.map(apps.contains) ?? false
  }

  /// The entries, as `allow` writes them.
  var entries: [String] {
    if isEveryone { return ["everyone"] }
    return groups.sorted().map { "group:\($0)" } + users.sorted().map { "user:\($0)" }
      + apps.sorted().map { "app:\($0)" }
  }

  /// Whether it names all that `other` names.
  func covers(_ other: Audience) -> Bool {
    isEveryone
      || (!other.isEveryone && users.isSuperset(of: other.users) && groups.isSuperset(of: other.groups)
        && apps.isSuperset(of: other.apps))
  }
}
