/// What the administrator lets a user's apps on one machine do for each other. See docs/local-apps.md.
package struct LocalAppsView: Codable, Equatable, Sendable {
  /// A service that an app may provide to the others on its machine.
  package struct Service: Codable, Hashable, Sendable {
    package let id: String
    package let version: String?

    package init(id: String, version: String?) {
      self.id = id
      self.version = version
    }
  }

  /// An app that the user is entitled to.
  package struct App: Codable, Equatable, Sendable {
    package let id: String
    /// Whether it may vouch for the activation of another.
    package let mayVouch: Bool
    package let services: [Service]

    package init(id: String, mayVouch: Bool, services: [Service]) {
      self.id = id
      self.mayVouch = mayVouch
      self.services = services
    }
  }

  /// What a device goes by when its view has no such member.
  package static let off = LocalAppsView(apps: [], delegates: [], authorities: [], grace: 0)

  /// Every app that the user is entitled to.
  package let apps: [App]
  /// The ids of those that may unlock the others, in the order of their rank.
  package let delegates: [String]
  /// The CAs that sign devices' certificates, in PEM form. With them, apps know each other without the gateway.
  package let authorities: [String]
  /// The seconds after its expiry for which another app's certificate still counts, since it can't be renewed offline.
  package let grace: Int

  package init(apps: [App], delegates: [String], authorities: [String], grace: Int) {
    self.apps = apps
    self.delegates = delegates
    self.authorities = authorities
    self.grace = grace
  }

  package subscript(id: String) -> App? { apps.first { $0.id == id } }
}
