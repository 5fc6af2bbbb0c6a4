import SallyportConfiguration
import SallyportWire

/// The intranet of the seeded simulation: its servers, its users, and the configurations that reloads choose from.
///
/// Each configuration stands twice: as YAML for the gateway, and as `allows` for the invariants. The second is written
/// by hand, so that it shares no code with what it checks.
enum SimulatedIntranet {
  enum Target: CaseIterable {
    case wiki, api, secure, cluster, moving, shell, payroll

    var host: String { "\(self).corp.test" }
    var kind: SimulatedServer.Kind {
      switch self {
      case .wiki, .cluster, .moving, .payroll: .http1
      case .api: .h2c
      case .secure: .https
      case .shell: .tcp
      }
    }

    /// Where its servers listen. DNS moves `moving` among its addresses, of which no rule allows the last.
    var addresses: [SocketAddress] {
      switch self {
      case .wiki: [address("10.1.0.1")]
      case .api: [address("10.1.0.2")]
      case .secure: [address("10.1.0.3", 443)]
      case .cluster: [address("10.1.0.4"), address("10.1.0.5")]
      case .moving: [address("10.1.0.6"), address("10.1.0.7"), address("127.0.0.1")]
      case .shell: [address("10.1.0.8", 22)]
      case .payroll: [address("10.1.0.9")]
      }
    }
  }

  /// alice has a certificate, bob a token, and dave a device. mallory's token is not listed.
  enum User: String, CaseIterable {
    case alice, bob, dave, mallory

    var login: ClientLogin {
      switch self {
      case .alice: .certificate("alice")
      case .dave: .certificate("laptop")
      case .bob, .mallory: .token(rawValue)
      }
    }
  }

  enum Variant: CaseIterable {
    case usual
    case withoutBobsToken
    /// Only alice may reach `wiki`, `api` and `shell`.
    case restricted
    /// One member of the cluster, and the address of `secure`, are in `deny`.
    case withDeniedAddresses
    case withTightLimits
  }

  /// The rights at one moment.
  struct Rights {
    var variant = Variant.usual
    var isLaptopBlocked = false

    func allows(_ user: User, toReach target: Target) -> Bool {
      switch (user, target) {
      case (.mallory, _): false
      case (.bob, _) where variant == .withoutBobsToken: false
      case (.dave, _) where isLaptopBlocked: false
      case (_, .payroll): user == .alice
      case (_, .wiki), (_, .api), (_, .shell): user == .alice || variant != .restricted
      case (_, .secure), (_, .cluster), (_, .moving): true
      }
    }

    func allows(_ candidate: SocketAddress) -> Bool {
      let denied = variant == .withDeniedAddresses ? [ip("10.1.0.5"), ip("10.1.0.3")] : []
      return candidate.address != ip("127.0.0.1") && !denied.contains(candidate.address)
    }
  }

  static func configuration(_ variant: Variant) -> Configuration {
    guard let configuration = configurations[variant] else { preconditionFailure("every variant is loaded") }
    return configuration
  }

  private static let configurations: [Variant: Configuration] = {
    do {
      let loaded = try Variant.allCases.map { ($0, try SimulatedGateway.configuration(settings(of: $0))) }
      return Dictionary(uniqueKeysWithValues: loaded)
    } catch {
      preconditionFailure("cannot load the site's configurations: \(error)")
    }
  }()

  private static func settings(of variant: Variant) -> String {
    let some = variant == .restricted ? "'user:alice'" : "'group:staff'"
    let tokens = (variant == .withoutBobsToken ? ["carol"] : ["bob", "carol"]).map { SimulatedGateway.tokenEntry($0) }
    let named = Target.allCases.filter { $0 != .moving }.map { "\($0.host): \($0.addresses[0].address.description)" }
    let limit = variant == .withTightLimits ? ", max_connections: 1" : ""
    let tightLimits = """
      timeouts: {connect: 300ms, response: 500ms, idle: 1s, pool: 100ms, keep_alive: 400ms, push: 100ms}
      limits: {bandwidth_per_identity: 200KiB, tunnels_per_identity: 1, idle_server_connections: 1, memory: 1MiB}
      """
    return """
      clients: {ca: users-ca.pem, tokens: [\(tokens.joined(separator: ", "))]}
      dns: {servers: [10.0.0.53], hosts: {\(named.joined(separator: ", "))}}
      deny: [\(variant == .withDeniedAddresses ? "10.1.0.5, 10.1.0.3" : "")]
      servers:
        - {host: wiki.corp.test, allow: \(some)\(limit)}
        - {host: api.corp.test, allow: \(some), protocol: h2c\(limit)}
        - {host: secure.corp.test, allow: 'group:staff', tls: upgrade}
        - {host: cluster.corp.test, allow: 'group:staff', cluster: [10.1.0.4, 10.1.0.5]\(limit)}
        - {host: moving.corp.test, allow: 'group:staff'}
        - {host: shell.corp.test, ports: 22, allow: \(some)\(limit)}
        - {host: payroll.corp.test, allow: 'user:alice'}
      \(variant == .withTightLimits ? tightLimits : "timeouts: {connect: 5s, response: 20s, idle: 30s}")
      """
  }
}
