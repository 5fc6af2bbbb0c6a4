import SallyportMetrics
import SallyportWire

/// A dry run for one user, put into words.
package struct Explanation: Codable, Sendable {
  package let target: String
  /// The method and path, if a URL was asked about and the rule has `paths`.
  package let request: String?
  package let user: String
  package let groups: [String]
  package let app: String?
  package let isAllowed: Bool
  /// The outcome that the task record would have. `rule` and `wouldDeny` are as in that record too.
  package let outcome: String
  package let rule: String?
  package let wouldDeny: Bool
  package let reason: String
  /// Where the groups came from, and what else will apply.
  package let notes: [String]

  /// Explains a request. `claimed` has the groups of the user's credential, or none if they were not given.
  package init(
    of target: RequestTarget, method: String = "GET", path: String = "/", for claimed: Identity,
    under policy: AccessPolicy, directory: UserDirectory,
    blocked: BlockedProtocols, registry: RegistryFacts? = nil, atUnixTime now: Int
  ) {
    let (identity, groupNotes) = Self.completing(claimed, from: directory, registry: registry, atUnixTime: now)
    let resource = target.scheme.map { _ in RequestedResource(method: method, url: path) }
    let run = DryRun(of: target, askingFor: resource, for: identity, under: policy)
    self.target = target.description
    let nameNotes =
      run.target.usesShortName ? ["`dns.search` completes \(target.server.host) to \(run.target.server.host)."] : []
    request = resource != nil && run.target.hasPaths ? "\(method) \(path)" : nil
    user = identity.user
    groups = identity.groups
    app = identity.app
    if let refusal = registry?.refusal(of: identity) {
      isAllowed = false
      outcome = refusal.outcome.rawValue
      rule = nil
      wouldDeny = false
      reason = refusal.reason
      notes = nameNotes + groupNotes
      return
    }
    isAllowed = run.decision.denial == nil
    outcome = (run.decision.denial?.outcome ?? .ok).rawValue
    rule = run.target.ruleLabel
    wouldDeny = run.decision.wouldDeny
    reason = Self.reason(for: run, identity: identity, in: policy)
    let conditions =
      Self.conditions(of: run, blocked: blocked) + Self.notesOnTermination(of: run, identity: identity)
      + (registry?.notes(on: identity) ?? [])
    notes = nameNotes + groupNotes + (isAllowed ? conditions : [])
  }

  /// Adds the groups that the configuration or the registry would give the user, with notes on where they came from.
  private static func completing(
    _ claimed: Identity, from directory: UserDirectory, registry: RegistryFacts?, atUnixTime now: Int
  ) -> (Identity, notes: [String]) {
    let sets = directory.tokenGroups(atUnixTime: now)[claimed.user] ?? []
    // Only a device has an app.
    let isDevice = registry.map { claimed.app != nil || (sets.isEmpty && $0.knows(claimed)) } ?? false
    let owner = isDevice ? registry?.user : nil
    let name = owner?.name ?? claimed.user
    let caselessNames = owner?.caselessNames ?? Identity.CaselessNames()
    let added = directory.addingGroups(to: Identity(user: name, caselessNames: caselessNames)).groups
    var groups = Set(claimed.groups + added)
    var notes = added.isEmpty ? [] : ["`groups` adds \(added.listed)."]
    if let user = registry?.user, !user.groups.isEmpty, isDevice || directory.hasLinkedToken(of: claimed.user) {
      groups.formUnion(user.groups)
      notes.append("The user is in \(user.groups.listed).")
    }
    if claimed.groups.isEmpty {
      if let registry, isDevice {
        let (credentialGroups, note) = registry.groups(of: claimed)
        groups.formUnion(credentialGroups)
        if let note { notes.append(note) }
      } else if sets.count == 1, let credentialGroups = sets.first?.subtracting(added), !credentialGroups.isEmpty {
        groups.formUnion(credentialGroups)
        notes.append(
          "The user's tokens add \(credentialGroups.sorted().listed); a certificate brings its own groups instead.")
      } else if sets.count > 1 {
        notes.append("The user's tokens differ in their groups, so none of those count here; name them with --group.")
      } else if sets.isEmpty {
        let credential = "a certificate (its OUs)" + (registry == nil ? "" : " or of a device")
        notes.append("The user has no valid token. Name the groups of \(credential) with --group.")
      }
    }
    let identity = Identity(user: name, groups: groups.sorted(), app: claimed.app, caselessNames: caselessNames)
    return (directory.addingGroups(to: identity), notes)
  }

  private static func reason(for run: DryRun, identity: Identity, in policy: AccessPolicy) -> String {
    let host = run.target.origin.server.host
    let transport = run.target.transport
    let port = "\(transport.portNoun) \(run.target.origin.server.port)"
    guard let rule = run.decision.rule else {
      return run.decision.denial == .hostDenied
        ? "`deny` matches \(host), and it always wins." : "No rule lists \(host)."
    }
    let subject = "The rule for \(rule.label)"
    let audience = rule.audience.entries.isEmpty ? "nobody" : rule.audience.entries.listed
    switch run.decision.denial {
    case .portClosed:
      let ports = policy.accessList.entries(for: host).flatMap { $0.ports(of: transport) }
        .sorted { $0.lowerBound < $1.lowerBound }
        .map { $0.count == 1 ? "\($0.lowerBound)" : "\($0.lowerBound)-\($0.upperBound)" }
      let opening =
        ports.isEmpty
        ? "has no `\(transport == .tcp ? "ports" : "udp_ports")`" : "opens \(ports.listed) but not \(port)"
      return "\(subject) \(opening), and only the most specific host counts."
    case .kindClosed:
      let kind = run.target.scheme == nil ? Rule.Kind.requests : .tunnels
      return "\(subject) has `only: \(kind.rawValue)` for \(port)."
    case .udpAroundTermination:
      return "\(subject) lists \(port), but the server is terminated there, and QUIC would go around that."
    case .notInAudience where rule.excepts(identity), .notInAudienceOfNewPort where rule.excepts(identity):
      return "\(subject) has \(exceptions(of: rule, naming: identity)) in `except`, which wins over `allow`."
    case .notInAudience, .notInAudienceOfNewPort:
      return "\(subject) opens \(port) to \(audience), which does not include this identity."
    case .pathClosed: return reasonOfPaths(of: rule, in: run, identity: identity) + "."
    case .notPublished: return "\(subject) does not publish \(port)."
    case .plaintext:
      return "\(subject) has `tls: \(rule.tlsMode.rawValue)`, so http:// requests are refused."
    case .address:
      let causes = run.addresses.prohibited.map { "\($0.endpoint) \(phrase(for: $0.prohibition))" }
      return "\(subject) lists the host, but no address may be dialled: \(causes.listed)."
    case .hostDenied, .unlisted, nil:
      guard !rule.excepts(identity) else {
        let entries = exceptions(of: rule, naming: identity)
        return "\(subject) has \(entries) in `except`, but has `enforce: false`, so they pass too."
      }
      guard rule.audience.includes(identity) else {
        return "\(subject) allows only \(audience), but has `enforce: false`, so others pass too."
      }
      guard !run.decision.wouldDeny || !run.target.hasPaths else {
        return reasonOfPaths(of: rule, in: run, identity: identity) + ", but has `enforce: false`."
      }
      return "\(subject) allows \(rule.audience.entries { $0.includes(identity) }.listed)."
    }
  }

  private static func exceptions(of rule: Rule, naming identity: Identity) -> String {
    (rule.exceptions?.entries { $0.includesInAnyCase(identity) } ?? []).listed
  }

  private static func phrase(for prohibition: AddressProhibition) -> String {
    switch prohibition {
    case .denied: "is in `deny`"
    case .ownListener: "is the gateway itself"
    case .outsideNetworks: "is outside `networks`"
    case .notPublic: "is not public"
    case .special: "is a loopback, link-local, multicast or unspecified address that the file does not name"
    }
  }

  /// Returns notes on what else applies to a request that is allowed.
  private static func conditions(of run: DryRun, blocked: BlockedProtocols) -> [String] {
    guard let rule = run.decision.rule else { return [] }
    var notes: [String] = []
    if run.decision.wouldDeny { notes.append("The record will be marked wouldDeny.") }
    if !rule.isEnforced, !run.decision.wouldDeny {
      notes.append("`enforce: false` lets every other identity pass too.")
    }
    let origin = run.target.origin
    let isTCP = run.target.transport == .tcp
    if !isTCP {
      notes.append("The gateway reads nothing in UDP, so neither `tls` nor a blocked TLS version holds there.")
    } else if run.target.changesScheme {
      let change = origin.scheme == .https ? "upgrade` sends the request over TLS" : "offload` sends it as plaintext"
      notes.append("`tls: \(change), to port \(origin.server.port).")
    } else if rule.tlsMode.forbidsPlaintext {
      let treatment = rule.tlsMode == .upgrade ? "travel over TLS" : "are refused"
      notes.append("`tls: \(rule.tlsMode.rawValue)`: a tunnel must start with TLS, and http:// requests \(treatment).")
    }
    if let parent = rule.parent {
      notes.append("`via` sends it through the parent proxy \(parent.endpoint), which resolves names.")
    }
    if let members = rule.cluster?.members.map({ Endpoint($0.host, port: $0.port ?? run.target.origin.server.port) }) {
      notes.append("`cluster` dials \(members.listed) in place of the host.")
    }
    if !rule.networks.isEmpty { notes.append("`networks` keeps its addresses within \(rule.networks.listed).") }
    if !run.addresses.permitted.isEmpty { notes.append("It may be dialled at \(run.addresses.permitted.listed).") }
    if !run.addresses.prohibited.isEmpty {
      notes.append("It may not be dialled at \(run.addresses.prohibited.map(\.endpoint).listed).")
    }
    if !run.addresses.unresolved.isEmpty {
      let condition =
        rule.reachesOnlyPublicAddresses
        ? "only public addresses will be dialled" : "the addresses are still to be checked"
      notes.append("DNS was not asked for \(run.addresses.unresolved.listed): \(condition).")
    }
    if isTCP, !rule.pins.isEmpty, !run.target.isTerminated {
      notes.append("`pins` holds where the gateway makes the TLS connection, not in a tunnel.")
    }
    if isTCP, run.target.scheme == nil || origin.scheme == .https, !blocked.versions.isEmpty {
      notes.append("The server may not use \(blocked.versions.sorted().listed).")
    }
    return notes
  }
}

extension Array where Element: CustomStringConvertible {
  /// The elements as a list, cut to a length that suits a sentence.
  var listed: String {
    prefix(12).map(\.description).joined(separator: ", ") + (count > 12 ? " and \(count - 12) more" : "")
  }
}
