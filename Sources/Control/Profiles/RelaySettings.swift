package import SallyportConfiguration
package import SallyportCrypto
import SallyportPolicy
package import SallyportWire

/// All of an Apple profile but its identity. The admin API sends it to `device export`, which may have no configuration.
package struct RelaySettings: Codable, Sendable {
  /// The gateway's `https://` address, without a path.
  let gateway: String
  let authorities: [TrustedAuthority]
  let match: RelayMatch
  /// What the profile can't express, and which CAs it lacks.
  package let notes: [String]

  /// Makes the settings for all entries of `servers`.
  package init(of configuration: Configuration, gateway: Endpoint) throws(ProfileError) {
    try self.init(of: configuration, gateway: gateway, rules: configuration.accessList.rules)
  }

  init(of configuration: Configuration, gateway: Endpoint, rules: [Rule]) throws(ProfileError) {
    let trust = try DeviceTrust(of: configuration)
    let plan = try RelayPlanner(rules: rules, direct: configuration.directHosts, gateway: gateway.host).plan()
    self.gateway = Origin(scheme: .https, server: gateway).description
    authorities = trust.authorities
    match = plan.match
    notes = plan.notes + trust.notes
  }

  /// The relay's address, as a template of RFC 9298.
  var relayURL: String { gateway + "/.well-known/masque/udp/{target_host}/{target_port}/" }

  /// What the device calls the profile and the relay.
  var displayName: String { "Sallyport (\(authority))" }

  /// The profile's identifier, in reverse-DNS style. A device replaces a profile by a new one with the same identifier.
  var identifier: String {
    let parts = authority.split { !$0.isLetter && !$0.isNumber && $0 != "-" }
    return (["sallyport"] + parts).joined(separator: ".")
  }

  private var authority: Substring { gateway.dropFirst("https://".count) }
}

extension Certificate {
  /// The name by which devices most likely know its owner: the first that other machines can dial, or else the first.
  package var preferredHost: Host? { hosts.first(where: \.servesOtherMachines) ?? hosts.first }
}

extension Host {
  package var servesOtherMachines: Bool {
    switch self {
    case .name(let name): name != "localhost"
    case .address(let address): address.scope != .loopback
    }
  }
}
