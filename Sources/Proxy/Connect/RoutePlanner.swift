import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Turns what a rule says about its servers into routes.
final class RoutePlanner: Sendable {
  /// The TLS profile for parents, and for servers whose rule asks for nothing more.
  let tls: TLSClientProfile
  /// The TLS profiles of the rules that have pins or a client certificate.
  private let tlsByRule: [ObjectIdentifier: TLSClientProfile]
  private let parents: [ParentProxySetting: ParentProxy]

  init(_ configuration: Configuration) throws(CryptoError) {
    let blocked = configuration.blockedProtocols
    tls = try TLSClientProfile(
      trust: configuration.serverTrust, versions: blocked.currentOffer, legacyVersions: blocked.legacyOffer)
    var tlsByRule: [ObjectIdentifier: TLSClientProfile] = [:]
    var parents: [ParentProxySetting: ParentProxy] = [:]
    for rule in configuration.accessList.rules {
      let credential = configuration.serverCredentials[ObjectIdentifier(rule)]
      if credential != nil || !rule.pins.isEmpty {
        tlsByRule[ObjectIdentifier(rule)] = try TLSClientProfile(like: tls, presenting: credential, pins: rule.pins)
      }
      if let parent = rule.parent {
        parents[parent] = ParentProxy(tls: parent.usesTLS ? tls : nil, authorization: parent.authorization)
      }
    }
    self.tlsByRule = tlsByRule
    self.parents = parents
  }

  func tunnel(for permit: borrowing Permit) -> Route {
    var route = Route(to: permit.target)
    if let parent = permit.rule.parent { redirect(&route, through: parent, tunnelled: true) }
    return route
  }

  func request(to origin: Origin, under rule: Rule, switchesProtocols: Bool) -> Route {
    let isSecure = origin.scheme == .https
    // A rule's `h2` applies to TLS and its `h2c` to plaintext, so that one rule can serve both ports.
    let preferred = rule.httpProtocol == (isSecure ? .h2c : .h2) ? nil : rule.httpProtocol
    var route = Route(
      to: origin.server, tls: isSecure ? tlsByRule[ObjectIdentifier(rule)] ?? tls : nil,
      httpProtocol: switchesProtocols ? .http1 : preferred)
    route.acceptsPushes = rule.acceptsPushes
    // A parent forwards plain HTTP/1.1 and nothing else.
    if let parent = rule.parent {
      redirect(&route, through: parent, tunnelled: isSecure || switchesProtocols || preferred == .h2c)
    }
    return route
  }

  private func redirect(_ route: inout Route, through parent: ParentProxySetting, tunnelled: Bool) {
    route.hop = parent.endpoint
    route.parent = parents[parent]
    route.tunnelsThroughParent = tunnelled
  }
}
