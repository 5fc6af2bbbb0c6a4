package import SallyportWire

/// What the gateway would do with a request.
package struct Forecast: Sendable {
  package enum Objection: Hashable, Sendable {
    case denied, unlisted, portClosed, notInAudience, plaintext, address

    /// As in the task record.
    package var outcome: String {
      switch self {
      case .denied, .unlisted, .portClosed, .notInAudience: "not_allowed"
      case .plaintext: "plaintext_refused"
      case .address: "address_prohibited"
      }
    }
  }

  package var objection: Objection?
  /// The last that was asked: for an upgraded request, that of port 443 if there is one.
  package var rule: Rule?
  /// Where the request goes, which an upgrade changes.
  package var server: Endpoint
  package var wouldDeny = false
  package var permitted: [Endpoint] = []
  package var prohibited: [Endpoint] = []
  /// Names whose addresses only DNS knows.
  package var unresolved: [Host] = []

  /// As in the task record.
  package var ruleLabel: String? { objection == .denied ? "deny" : rule?.label }
}

/// Takes the gateway's steps in the gateway's order, as far as they need no network.
package struct Forecaster: Sendable {
  let accessList: AccessList
  let addressGuard: AddressGuard
  let hosts: [String: [IPAddress]]

  package init(accessList: AccessList, addressGuard: AddressGuard, hosts: [String: [IPAddress]]) {
    self.accessList = accessList
    self.addressGuard = addressGuard
    self.hosts = hosts
  }

  /// - Parameters:
  ///   - target: What is asked for.
  ///   - identity: Nil for somebody whom every `allow` names.
  ///   - resolved: What DNS once said for the target, if that is known.
  package func forecast(_ target: RequestTarget, for identity: Identity?, resolved: IPAddress? = nil) -> Forecast {
    var forecast = Forecast(server: target.server)
    switch accessList.listing(of: target.server) {
    case .denied: forecast.objection = .denied
    case .unlisted: forecast.objection = .unlisted
    case .portClosed(let rule):
      forecast.objection = .portClosed
      forecast.rule = rule
    case .open(let rule):
      ask(rule, about: identity, &forecast)
      forecast.wouldDeny = !rule.isEnforced && identity.map(rule.admits) == false
      if forecast.objection == nil, target.scheme == .http { checkPlaintext(for: identity, &forecast) }
      if forecast.objection == nil { checkAddresses(resolved: resolved, &forecast) }
    }
    return forecast
  }

  private func ask(_ rule: Rule, about identity: Identity?, _ forecast: inout Forecast) {
    forecast.rule = rule
    if rule.isEnforced, identity.map(rule.admits) == false { forecast.objection = .notInAudience }
  }

  private func checkPlaintext(for identity: Identity?, _ forecast: inout Forecast) {
    if forecast.rule?.tlsMode == .required { forecast.objection = .plaintext }
    guard forecast.rule?.tlsMode == .upgrade, forecast.server.port == Scheme.http.defaultPort else { return }
    forecast.server = Endpoint(forecast.server.host, port: Scheme.https.defaultPort)
    if case .open(let secure) = accessList.listing(of: forecast.server) { ask(secure, about: identity, &forecast) }
  }

  func checkAddresses(resolved: IPAddress?, _ forecast: inout Forecast) {
    guard let rule = forecast.rule else { return }
    let server = forecast.server
    if rule.parent != nil, case .name = server.host { return }
    for hop in rule.cluster?.members.map({ Endpoint($0.host, port: $0.port ?? server.port) }) ?? [server] {
      guard !accessList.denies(hop.host) else {
        forecast.prohibited.append(hop)
        continue
      }
      let (addresses, isNamed): ([IPAddress]?, Bool) =
        switch hop.host {
        case .address(let address): ([address], rule.cluster != nil)
        case .name(let name): (hosts[name] ?? (rule.cluster == nil ? resolved.map { [$0] } : nil), hosts[name] != nil)
        }
      if addresses == nil { forecast.unresolved.append(hop.host) }
      for address in addresses ?? [] {
        let candidate = Endpoint(.address(address), port: hop.port)
        if addressGuard.permits(SocketAddress(address, port: hop.port), under: rule, isNamed: isNamed) {
          forecast.permitted.append(candidate)
        } else {
          forecast.prohibited.append(candidate)
        }
      }
    }
    if forecast.permitted.isEmpty, forecast.unresolved.isEmpty { forecast.objection = .address }
  }
}
