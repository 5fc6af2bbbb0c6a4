package import SallyportWire

/// One entry of `servers`.
package final class Rule: Sendable {
  package enum TLSMode: String, CaseIterable, Sendable {
    case optional
    /// No plaintext reaches the server.
    case required
    /// As `required`, but `http://` requests travel over TLS instead of being refused.
    case upgrade
  }

  /// How a forwarded request tells the server who is calling.
  package enum SignOn: String, CaseIterable, Sendable {
    case none, assertion, kerberos
  }

  package static let defaultPorts: [ClosedRange<UInt16>] = [80...80, 443...443]

  package let host: HostPattern
  /// What records and metrics call this rule.
  package let label: String
  package let ports: [ClosedRange<UInt16>]
  package let audience: Audience
  /// When false, identities outside the audience pass and their records are marked.
  package let isEnforced: Bool
  /// Nil leaves it to ALPN over TLS, and means HTTP/1.1 without.
  package let httpProtocol: HTTPProtocol?
  /// Where the server's addresses must lie; anywhere if empty.
  package let networks: [IPRange]
  package let tlsMode: TLSMode
  package let acceptsPushes: Bool
  /// What is dialled in place of the target, if anything.
  package let cluster: Cluster?
  package let parent: Parent?
  /// Digests of public keys, one of which must be in the server's chain; any key will do if empty.
  package let pins: Set<Digest>
  package let signOn: SignOn
  /// What Kerberos calls the server; `HTTP/` and its host if nil.
  package let servicePrincipal: String?

  package init(
    host: HostPattern, ports: [ClosedRange<UInt16>] = defaultPorts, audience: Audience, isEnforced: Bool = true,
    httpProtocol: HTTPProtocol? = nil, networks: [IPRange] = [], tlsMode: TLSMode = .optional,
    acceptsPushes: Bool = true, cluster: Cluster? = nil, parent: Parent? = nil, pins: Set<Digest> = [],
    signOn: SignOn = .none, servicePrincipal: String? = nil
  ) {
    self.host = host
    self.label = host.description
    self.ports = ports
    self.audience = audience
    self.isEnforced = isEnforced
    self.httpProtocol = httpProtocol
    self.networks = networks
    self.tlsMode = tlsMode
    self.acceptsPushes = acceptsPushes
    self.cluster = cluster
    self.parent = parent
    self.pins = pins
    self.signOn = signOn
    self.servicePrincipal = servicePrincipal
  }

  package func opens(port: UInt16) -> Bool {
    ports.contains { $0.contains(port) }
  }
}
