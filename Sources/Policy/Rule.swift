package import SallyportWire

/// One entry of `servers`.
package final class Rule: Sendable {
  /// Whether a rule's servers may be reached without TLS.
  package enum TLSMode: String, CaseIterable, Sendable {
    case optional
    /// No plaintext reaches the server.
    case required
    /// As `required`, but `http://` requests travel over TLS instead of being refused.
    case upgrade
    /// The server has no TLS, so `https://` requests reach it as plaintext.
    case offload

    package var forbidsPlaintext: Bool { self == .required || self == .upgrade }
  }

  /// How a forwarded request tells the server who the user is.
  package enum SignOn: String, CaseIterable, Sendable {
    case none, assertion, kerberos
  }

  /// The two ways in which a client uses a TCP port.
  package enum Kind: String, CaseIterable, Sendable {
    /// Requests for a URL, which the gateway forwards.
    case requests
    /// CONNECT.
    case tunnels
  }

  package static let defaultPorts: [ClosedRange<UInt16>] = [80...80, 443...443]

  package let host: HostPattern
  /// What records and metrics call this rule.
  package let label: String
  /// The TCP ports that it opens. There are none in an entry that is only for UDP.
  package let ports: [ClosedRange<UInt16>]
  package let udpPorts: [ClosedRange<UInt16>]
  /// The one kind for which its TCP ports are open, or nil for both.
  package let onlyKind: Kind?
  package let audience: Audience
  /// The identities that `except` keeps out although `audience` names them, or nil without that key.
  package let exceptions: Audience?
  /// Whether `audience`, `exceptions` and `paths` are enforced. If not, other identities pass too, and their records are
  /// marked. They are always enforced for visitors.
  package let isEnforced: Bool
  /// The HTTP version for the server. Nil leaves it to ALPN over TLS, and means HTTP/1.1 without TLS.
  package let httpProtocol: HTTPProtocol?
  /// The ranges in which the server's addresses must lie. If it is empty, they may lie anywhere.
  package let networks: [IPRange]
  package let tlsMode: TLSMode
  package let acceptsPushes: Bool
  /// The servers that are dialled in place of the target, if any.
  package let cluster: Cluster?
  package let parent: ParentProxySetting?
  /// The digests of public keys, one of which must be in the server's chain. If it is empty, any key will do.
  package let pins: Set<Digest>
  package let signOn: SignOn
  /// The server's Kerberos name. Nil means `HTTP/` and its host.
  package let servicePrincipal: String?
  /// The most connections that one node opens to each of its servers, or nil for no limit.
  package let maxConnections: Int?
  /// Whether the gateway answers the TLS in a tunnel itself, and reads the requests.
  package let isTerminated: Bool
  package let paths: PathRules?
  package let publication: Publication?

  package init(
    host: HostPattern, ports: [ClosedRange<UInt16>] = defaultPorts, udpPorts: [ClosedRange<UInt16>] = [],
    onlyKind: Kind? = nil, audience: Audience, exceptions: Audience? = nil, isEnforced: Bool = true,
    httpProtocol: HTTPProtocol? = nil, networks: [IPRange] = [], tlsMode: TLSMode = .optional,
    acceptsPushes: Bool = true, cluster: Cluster? = nil, parent: ParentProxySetting? = nil, pins: Set<Digest> = [],
    signOn: SignOn = .none, servicePrincipal: String? = nil, maxConnections: Int? = nil,
    isTerminated: Bool = false, paths: PathRules? = nil, publication: Publication? = nil
  ) {
    self.host = host
    self.label = host.description
    self.ports = ports
    self.udpPorts = udpPorts
    self.onlyKind = onlyKind
    self.audience = audience
    self.exceptions = exceptions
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
    self.maxConnections = maxConnections
    self.isTerminated = isTerminated
    self.paths = paths
    self.publication = publication
  }

  /// Whether `allow` names the identity and `except` does not.
  @inline(__always) package func names(_ identity: Identity) -> Bool {
    audience.includes(identity) && !excepts(identity)
  }

  @inline(__always) package func excepts(_ identity: Identity) -> Bool {
    exceptions?.includesInAnyCase(identity) ?? false
  }

  package func ports(of transport: TransportProtocol) -> [ClosedRange<UInt16>] {
    transport == .tcp ? ports : udpPorts
  }

  package func opens(port: UInt16, of transport: TransportProtocol = .tcp) -> Bool {
    ports(of: transport).contains { $0.contains(port) }
  }

  /// The ports on which its servers speak TLS if it terminates: its own, and those to which it sends their requests.
  var terminatedPorts: [ClosedRange<UInt16>] {
    guard isTerminated else { return [] }
    let upgraded: [UInt16] =
      tlsMode == .upgrade && opens(port: Scheme.http.defaultPort) ? [Scheme.https.defaultPort] : []
    return ports + (upgraded + memberPorts).map { $0...$0 }
  }

  /// The ports that members of its cluster have of their own.
  var memberPorts: [UInt16] { cluster?.members.compactMap(\.port) ?? [] }
}
