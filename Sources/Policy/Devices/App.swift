/// One entry of `apps`. It opens no server.
package struct App: Sendable {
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
  /// Laid over `config`, in order, for those whom they name.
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
