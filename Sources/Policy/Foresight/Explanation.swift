import SallyportWire

/// A forecast for one user, put into words.
package struct Explanation: Codable, Sendable {
  package let target: String
  package let user: String
  package let groups: [String]
  package let app: String?
  package let isAllowed: Bool
  /// This and the next two are what the task record would say.
  package let outcome: String
  package let rule: String?
  package let wouldDeny: Bool
  package let reason: String
  /// Where the groups came from, and what else will apply.
  package let notes: [String]

  /// `claimed` has the groups of the user's credential, or none if they were not given.
  package init(
    of target: RequestTarget, for claimed: Identity, by forecaster: Forecaster, directory: UserDirectory,
    blocked: BlockedProtocols, registry: RegistryFacts? = nil
  ) {
    let (identity, origins) = Self.completing(claimed, from: directory, registry: registry)
    let forecast = forecaster.forecast(target, for: identity)
    self.target = target.description
    user = identity.user
    groups = identity.groups
    app = identity.app
    if let refusal = registry?.refusal(of: identity) {
      isAllowed = false
      outcome = refusal.outcome
      rule = nil
      wouldDeny = false
      reason = refusal.reason
      notes = origins
      return
    }
    isAllowed = forecast.objection == nil
    outcome = forecast.objection?.outcome ?? "ok"
    rule = forecast.ruleLabel
    wouldDeny = forecast.wouldDeny
    reason = Self.reason(for: forecast, identity: identity, in: forecaster)
    let conditions =
      Self.conditions(of: forecast, for: target, blocked: blocked) + (registry?.notes(on: identity) ?? [])
    notes = origins + (isAllowed ? conditions : [])
  }

  private static func completing(_ claimed: Identity, from directory: UserDirectory, registry: RegistryFacts?) -> (
    Identity, notes: [String]
  ) {
    let added = directory.addingGroups(to: Identity(user: claimed.user)).groups
    var groups = Set(claimed.groups + added)
    var notes = added.isEmpty ? [] : ["`groups` adds \(added.listed)."]
    if claimed.groups.isEmpty {
      let sets = directory.tokenGroups(atUnixTime: Instant.unixTime)[claimed.user] ?? []
      // Only a device has an app.
      if let registry, claimed.app != nil || (sets.isEmpty && !registry.devices(of: claimed).isEmpty) {
        let (brought, note) = registry.groups(of: claimed)
        groups.formUnion(brought)
        notes.append(note)
      } else if sets.count == 1, let brought = sets.first?.subtracting(added), !brought.isEmpty {
        groups.formUnion(brought)
        notes.append("The user's tokens add \(brought.sorted().listed); a certificate brings its own groups instead.")
      } else if sets.count > 1 {
        notes.append("The user's tokens differ in their groups, so none of those count here; name them with --group.")
      } else if sets.isEmpty {
        let credential = "a certificate (its OUs)" + (registry == nil ? "" : " or of a device")
        notes.append("The user has no valid token. Name the groups of \(credential) with --group.")
      }
    }
    return (Identity(user: claimed.user, groups: groups.sorted(), app: claimed.app), notes)
  }

  private static func reason(for forecast: Forecast, identity: Identity, in forecaster: Forecaster) -> String {
    let host = forecast.server.host
    let port = forecast.server.port
    guard let rule = forecast.rule else {
      return forecast.objection == .denied ? "`deny` matches \(host), and it always wins." : "No rule lists \(host)."
    }
    let subject = "The rule for \(rule.label)"
    let audience = rule.audience.entries.isEmpty ? "nobody" : rule.audience.entries.listed
    switch forecast.objection {
    case .portClosed:
      let ports = forecaster.accessList.entries(for: host).flatMap(\.ports).sorted { $0.lowerBound < $1.lowerBound }
        .map { $0.count == 1 ? "\($0.lowerBound)" : "\($0.lowerBound)-\($0.upperBound)" }
      return "\(subject) opens \(ports.listed) but not port \(port), and only the most specific host counts."
    case .notInAudience:
      return "\(subject) opens port \(port) to \(audience), which does not include this identity."
    case .plaintext:
      return "\(subject) has `tls: required`, so http:// requests are refused."
    case .address:
      let causes = forecast.prohibited.map { "\($0) \(fault(of: $0, under: rule, in: forecaster))" }
      return "\(subject) lists the host, but no address may be dialled: \(causes.listed)."
    case .denied, .unlisted, nil:
      guard rule.admits(identity) else {
        return "\(subject) allows only \(audience), but has `enforce: false`, so others pass too."
      }
      let own = Audience(users: [identity.user], groups: Set(identity.groups), apps: identity.app.map { [$0] } ?? [])
      let matches = rule.audience.isEveryone ? ["everyone"] : own.entries.filter(Set(rule.audience.entries).contains)
      return "\(subject) allows \(matches.listed)."
    }
  }

  private static func fault(of hop: Endpoint, under rule: Rule, in forecaster: Forecaster) -> String {
    guard !forecaster.accessList.denies(hop.host), case .address(let address) = hop.host else { return "is in `deny`" }
    if forecaster.addressGuard.isOwnListener(SocketAddress(address, port: hop.port)) { return "is the gateway itself" }
    if !rule.networks.isEmpty, !rule.networks.contains(where: { $0.contains(address) }) {
      return "is outside `networks`"
    }
    return rule.host == .any && rule.networks.isEmpty
      ? "is not public" : "is a loopback, link-local, multicast or unspecified address that the file does not name"
  }

  private static func conditions(of forecast: Forecast, for target: RequestTarget, blocked: BlockedProtocols)
    -> [String]
  {
    guard let rule = forecast.rule else { return [] }
    var notes: [String] = []
    if forecast.wouldDeny { notes.append("The record will be marked wouldDeny.") }
    if !rule.isEnforced, !forecast.wouldDeny { notes.append("`enforce: false` lets every other identity pass too.") }
    let isUpgraded = target.scheme == .http && (rule.tlsMode == .upgrade || forecast.server != target.server)
    if isUpgraded {
      notes.append("`tls: upgrade` sends the request over TLS, to port \(forecast.server.port).")
    } else if rule.tlsMode != .optional {
      let fate = rule.tlsMode == .upgrade ? "travel over TLS" : "are refused"
      notes.append("`tls: \(rule.tlsMode.rawValue)`: a tunnel must start with TLS, and http:// requests \(fate).")
    }
    if let parent = rule.parent {
      notes.append("`via` sends it through the parent proxy \(parent.endpoint), which resolves names.")
    }
    if let members = rule.cluster?.members.map({ Endpoint($0.host, port: $0.port ?? forecast.server.port) }) {
      notes.append("`cluster` dials \(members.listed) in place of the host.")
    }
    if !rule.networks.isEmpty { notes.append("`networks` keeps its addresses within \(rule.networks.listed).") }
    if !forecast.permitted.isEmpty { notes.append("It may be dialled at \(forecast.permitted.listed).") }
    if !forecast.prohibited.isEmpty { notes.append("It may not be dialled at \(forecast.prohibited.listed).") }
    if !forecast.unresolved.isEmpty {
      let isPublicOnly = rule.host == .any && rule.networks.isEmpty && rule.cluster == nil
      let condition = isPublicOnly ? "only public addresses will be dialled" : "the addresses are still to be checked"
      notes.append("DNS was not asked for \(forecast.unresolved.listed): \(condition).")
    }
    if !rule.pins.isEmpty { notes.append("`pins` holds where the gateway makes the TLS connection, not in a tunnel.") }
    if target.scheme != .http || isUpgraded, !blocked.versions.isEmpty {
      notes.append("The server may not use \(blocked.versions.sorted().listed).")
    }
    return notes
  }
}

extension Array where Element: CustomStringConvertible {
  /// Cut to a length that suits a sentence.
  var listed: String {
    prefix(12).map(\.description).joined(separator: ", ") + (count > 12 ? " and \(count - 12) more" : "")
  }
}
