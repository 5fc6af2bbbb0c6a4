/// One entry of `apps`: who may use an app, and what its devices are told. It grants access to no server.
package struct App: Sendable {
  /// A service that the app's servers provide to other apps.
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
  package var services: [Service] = []

  package init(id: String, audience: Audience) {
    self.id = id
    self.audience = audience
  }

  package func config(for identity: Identity) -> AppSetting {
    overrides.filter { $0.audience.includes(identity) }.reduce(config) { $0.overlaid(with: $1.config) }
  }
}
