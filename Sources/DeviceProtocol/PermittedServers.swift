/// The servers that a device's user may reach, so that the device can send just those to the gateway.
package struct PermittedServers: Codable, Equatable, Sendable {
  package struct Entry: Codable, Equatable, Sendable {
    /// The `host` of a rule, which may be a pattern.
    package let host: String
    package let ports: [ClosedRange<UInt16>]

    package init(host: String, ports: [ClosedRange<UInt16>]) {
      self.host = host
      self.ports = ports
    }
  }

  /// The query parameter with which `routes` gives this list.
  package static let parameter = "servers"

  package var servers: [Entry]
  /// The hosts at which a user signs in. A browser must reach them without the device, which is refused until then.
  package var signInHosts: [String]

  package init(servers: [Entry], signInHosts: [String]) {
    self.servers = servers
    self.signInHosts = signInHosts
  }
}
