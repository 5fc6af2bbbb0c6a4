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

  package func includes(_ identity: Identity) -> Bool {
    isEveryone || identity.groups.contains(where: groups.contains) || users.contains(identity.user)
      || identity.app.map(apps.contains) ?? false
  }
}
