/// One entry of `apps`: who may use an app, and what its devices are told. It grants access to no server.
package struct App: Sendable {
  /// A service that the app or its servers provide to other apps.
  package struct Service: Equatable, Sendable {
    package let id: String
    package let version: String?

    package init(id: String, version: String?) {
      self.id = id
      self.version = version
    }
  }

  package let id: String
  package let audience: Audience
  package var versions = VersionPolicy()
  package var config: AppSetting = .section([:])
  /// The settings that are laid over `config`, in order, for the identities in their audience.
  package var overrides: [(audience: Audience, config: AppSetting)] = []
  package var servers: [Cluster.Member] = []
  /// The services that its servers provide.
  package var services: [Service] = []
  /// The services that the app itself provides to the other apps on its machine.
  package var localServices: [Service] = []
  /// Whether its devices may vouch for the activation of other apps, from `easy_activation`.
  package var mayVouch = false

  package init(id: String, audience: Audience) {
    self.id = id
    self.audience = audience
  }

  package func config(for identity: Identity) -> AppSetting {
    overrides.filter { $0.audience.includes(identity) }.reduce(config) { $0.overlaid(with: $1.config) }
  }
}
