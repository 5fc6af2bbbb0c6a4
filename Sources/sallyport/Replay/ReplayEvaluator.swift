import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// Works out what a configuration would do with requests from a log.
struct ReplayEvaluator {
  /// What would become of a request, and how sure that is. The last two are for one that was refused at the time.
  enum Conclusion: String, Encodable, CaseIterable {
    case refused
    /// It depends on a user or on groups that the log lacks.
    case undecided
    /// It would be refused, but for `enforce: false`.
    case wouldDeny
    case allowed
    /// It would pass for some of the users, groups or addresses that the log lacks.
    case possiblyAllowed
  }

  /// Why a request would fare otherwise than it did. The report groups requests by this.
  struct Finding: Hashable {
    var verdict: Conclusion = .refused
    let outcome: String
    var rule: String?
    let reason: String
  }

  private let configuration: ConfigurationOutline
  private let policy: AccessPolicy
  private let tokenGroups: [String: Set<Set<String>>]
  private let usersWithLinkedTokens: Set<String>
  private let deniesAddresses: Bool

  init(_ configuration: ConfigurationOutline) throws(CommandFailure) {
    self.configuration = configuration
    policy = try configuration.accessPolicy()
    tokenGroups = configuration.userDirectory.tokenGroups(atUnixTime: Instant.unixTime)
    usersWithLinkedTokens = configuration.userDirectory.usersWithLinkedTokens
    deniesAddresses = configuration.accessList.deniesAddresses
  }

  /// Returns what would go wrong, or nil if the request would still pass.
  func finding(for request: LoggedRequest) -> Finding? {
    guard let target = request.target else {
      return Finding(outcome: Outcome.badRequest.rawValue, reason: "the gateway does not carry such a URL")
    }
    if let reason = credentialRejection(request) {
      return Finding(outcome: Outcome.unauthenticated.rawValue, reason: reason)
    }
    let (identity, hasAllGroups) = identity(of: request)
    if case .device = request.credential,
      let refusal = RegistryFacts(entitlements: configuration.entitlements).refusal(of: identity)
    {
      return Finding(
        outcome: refusal.outcome.rawValue, reason: "apps does not entitle the user to \(request.app ?? "the app")")
    }
    // The log of a sealed tunnel has no paths, so it may have carried a request for any.
    let resource = request.resource ?? .unknown
    let run = DryRun(of: target, askingFor: resource, for: identity, under: policy, resolved: request.address)
    if run.decision.denial == .pathClosed, request.resource == nil || !hasAllGroups {
      let reason = request.resource == nil ? "the log lacks the paths in the tunnel" : Self.missingData(in: request)
      return Finding(
        verdict: .undecided, outcome: Outcome.notAllowed.rawValue, rule: run.target.ruleLabel, reason: reason)
    }
    guard let rule = run.decision.rule, run.isOutsideAudience || run.decision.wouldDeny else {
      return refusal(of: request, by: run)
    }
    let audience = rule.audience
    let namesAnybody = !(audience.users.isEmpty && audience.groups.isEmpty)
    let dependsOnMissingData =
      !hasAllGroups && !rule.excepts(identity) && (request.user == nil ? namesAnybody : !audience.groups.isEmpty)
    guard dependsOnMissingData || !run.isOutsideAudience else { return refusal(of: request, by: run) }
    let forAnybody = DryRun(of: target, for: nil, under: policy, resolved: request.address)
    if let certain = refusal(of: request, by: forAnybody) { return certain }
    return Finding(
      verdict: run.isOutsideAudience ? .undecided : .wouldDeny, outcome: Outcome.notAllowed.rawValue,
      rule: rule.label,
      reason: dependsOnMissingData ? Self.missingData(in: request) : "the rule does not allow the identity")
  }

  /// Returns why a request that was refused would now pass, or nil if it would still be refused.
  func opening(for request: LoggedRequest) -> Finding? {
    let obstacle = finding(for: request)
    guard let target = request.target, obstacle?.verdict != .refused else { return nil }
    let (identity, hasAllGroups) = identity(of: request)
    let run = DryRun(of: target, askingFor: request.resource, for: identity, under: policy, resolved: request.address)
    func opening(_ verdict: Conclusion, _ reason: String) -> Finding {
      Finding(verdict: verdict, outcome: Outcome.ok.rawValue, rule: run.target.ruleLabel, reason: reason)
    }
    guard run.decision.denial == nil, let rule = run.decision.rule else {
      // What stays refused to a user whose groups are all known is no opening, whatever else the log lacks.
      return hasAllGroups ? nil : obstacle.map { opening(.possiblyAllowed, $0.reason) }
    }
    let lacksGroups = !hasAllGroups || usersWithLinkedTokens.contains(identity.user)
    if let exceptions = rule.exceptions, rule.isEnforced, lacksGroups,
      !exceptions.groups.isEmpty || request.user == nil
    {
      return opening(.possiblyAllowed, Self.missingData(in: request))
    }
    if run.dependsOnDNS, mayBeRefusedForAddress(request, under: rule) {
      return opening(.possiblyAllowed, "the log lacks the server's address")
    }
    return opening(.allowed, run.decision.wouldDeny ? "the rule has enforce: false" : "the rule allows the identity")
  }

  /// Whether the server's address may have been the reason for a refusal, and may be so again. Squid logs no reason.
  private func mayBeRefusedForAddress(_ request: LoggedRequest, under rule: Rule) -> Bool {
    guard case .unknown = request.credential else { return request.wasAddressProhibited }
    return deniesAddresses || rule.networks.contains { !$0.description.hasSuffix("/0") }
  }

  private static func missingData(in request: LoggedRequest) -> String {
    request.user == nil ? "the log names no user" : "the log lacks the user's groups"
  }

  private func credentialRejection(_ request: LoggedRequest) -> String? {
    switch request.credential {
    case .token where tokenGroups[request.user ?? ""] == nil: "the user has no valid token any more"
    case .certificate where configuration.clientAuthorities.isEmpty: "there is no clients.ca for the certificate"
    case .device where configuration.database == nil: "there is no registry for the device"
    case .token, .certificate, .device, .session, .unknown: nil
    }
  }

  /// Rebuilds a request's identity, and says whether all its groups are known. The groups that the old configuration
  /// added, or gave to a token, count only as far as the new one still does.
  private func identity(of request: LoggedRequest) -> (Identity, hasAllGroups: Bool) {
    guard let user = request.user else { return (Identity(user: ""), false) }
    let sets = tokenGroups[user] ?? []
    let common = sets.dropFirst().reduce(sets.first ?? []) { $0.intersection($1) }
    let (groups, hasAllGroups): ([String], Bool) =
      switch request.credential {
      case .certificate(let groups), .device(let groups), .session(let groups): (groups, true)
      case .token(let groups): sets.contains(Set(groups)) ? (groups, true) : (Array(common), sets.count == 1)
      case .unknown: (Array(common), false)
      }
    // A record does not say which of a device's or a visitor's names come from the directory, so all count as such.
    let caselessNames =
      switch request.credential {
      case .device, .session: Identity.CaselessNames(includesUser: true, groups: Set(groups.map(CaselessName.init)))
      case .certificate, .token, .unknown: Identity.CaselessNames()
      }
    let isVisitor = if case .session = request.credential { true } else { false }
    let own = Identity(user: user, groups: groups, app: request.app, isVisitor: isVisitor, caselessNames: caselessNames)
    return (configuration.userDirectory.addingGroups(to: own), hasAllGroups)
  }

  private func refusal(of request: LoggedRequest, by run: DryRun) -> Finding? {
    let rule = run.target.ruleLabel
    if let denial = run.decision.denial {
      // The report groups by reason, so the port after an upgrade is left out.
      let reason = run.isOutsideAudience ? Denial.notInAudience.cause : denial.cause
      return Finding(outcome: denial.outcome.rawValue, rule: rule, reason: reason)
    }
    if let version = request.tlsVersion, configuration.blockedProtocols.versions.contains(version) {
      return Finding(outcome: Outcome.tlsProtocolBlocked.rawValue, rule: rule, reason: "it used \(version)")
    }
    guard request.wasPlaintextTunnel, run.decision.rule?.tlsMode.forbidsPlaintext == true else { return nil }
    return Finding(outcome: Outcome.plaintextRefused.rawValue, rule: rule, reason: "the tunnel did not carry TLS")
  }
}

extension DryRun {
  /// Whether the request is refused because a rule's `allow` does not name the identity.
  fileprivate var isOutsideAudience: Bool {
    switch decision.denial {
    case .notInAudience, .notInAudienceOfNewPort: true
    default: false
    }
  }
}
