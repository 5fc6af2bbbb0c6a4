import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// Puts every account, device, token and unused key that the gateway knows to the access decision, with the identity
/// that live traffic would give it.
struct WhoCanSurvey {
  private typealias Way = WhoCanAnswer.Way

  private let question: TargetQuestion
  private let snapshot: ConfigurationSnapshot
  private let cache: RegistryCache
  private let disabledUsers: Set<CaselessName>
  /// The apps to try for a credential that is not bound to one. Without `apps`, the first is any that no rule names.
  private let apps: [String]
  private let now = Instant.unixTime
  private var ways: [String: [Way]] = [:]
  /// The users who have a device that is shut out, and whether the rules allow one of those.
  private var usersWithClosedDevices: [String: Bool] = [:]
  private var usersWithOpenDevices: Set<String> = []

  init(of question: TargetQuestion, under snapshot: ConfigurationSnapshot, cache: RegistryCache) {
    self.question = question
    self.snapshot = snapshot
    self.cache = cache
    disabledUsers = cache.disabledUsers
    apps = snapshot.configuration.entitlements.appIDs ?? [""] + question.namedApps.sorted()
  }

  mutating func run(unusedKeys: [AccessKey]) -> WhoCanAnswer {
    if !question.open.isEmpty {
      let (users, devices) = cache.allIDs
      for id in devices.sorted() { addDevice(id) }
      for token in snapshot.configuration.userDirectory.tokenOwners { addToken(of: token) }
      for key in unusedKeys { add(key) }
      for user in users.compactMap(cache.user(id:)) { addAccount(of: user) }
    }
    return WhoCanAnswer(
      target: question.asked.target.server.description, rule: question.asked.target.ruleLabel,
      refusal: question.open.isEmpty ? question.asked.decision.denial?.cause : nil,
      users: ways.sorted { $0.key < $1.key }.map { WhoCanAnswer.User(user: $0.key, ways: $0.value) },
      shutOut: usersWithClosedDevices.filter { $0.value && ways[$0.key] == nil }.keys.sorted(),
      unknown: question.open.isEmpty ? [] : unknown, notes: notes)
  }

  private mutating func addDevice(_ id: String) {
    guard let (device, isUserDisabled) = cache.device(id), !isUserDisabled else { return }
    let assessed = snapshot.authenticator.assess(device, user: nil, isUserDisabled: false)
    switch assessed.status {
    // Its user can update the app, sign in again or comply, and needs nobody's help for that.
    case .active, .outdated, .signInRequired, .noncompliant:
      guard assessed.status == .signInRequired || assessed.identity.isValid(atUnixTime: now) else { return }
      usersWithOpenDevices.insert(device.user)
      add(.device, id: id, app: device.app, as: assessed.identity)
    case .blocked, .locked, .wiped, .voucherBlocked, .voucherEnded:
      let isAllowed = question.allowance(of: assessed.identity) != nil
      usersWithClosedDevices[device.user] = isAllowed || usersWithClosedDevices[device.user] == true
    case .userDisabled, .notEntitled: break
    }
  }

  private mutating func addToken(of owner: Identity) {
    guard owner.isValid(atUnixTime: now), !disabledUsers.contains(owner.caselessUser) else { return }
    add(.token, id: nil, app: nil, as: snapshot.authenticator.inheritingGroups(owner))
  }

  private mutating func add(_ key: AccessKey) {
    let owner = key.userID.flatMap(cache.user(id:))
    guard key.userID == nil || owner != nil else { return }
    addNewDevice(
      .accessKey, id: key.id, of: owner, named: key.user, groups: key.groups, apps: key.app.map { [$0] } ?? apps)
  }

  /// Adds a user by their own groups, unless all their devices are shut out and they can't sign in for another.
  private mutating func addAccount(of user: RegisteredUser) {
    let canSignIn = snapshot.configuration.directory?.oidc != nil
    let isShutOut = usersWithClosedDevices[user.name] != nil && !usersWithOpenDevices.contains(user.name)
    guard user.isActive, canSignIn || !isShutOut else { return }
    guard !addNewDevice(.account, id: nil, of: user, named: user.name, groups: [], apps: apps) else { return }
    // A visitor needs no app, and so no entitlement.
    guard question.open.contains(where: \.target.hasPublishedHost), !user.hasEnded(atUnixTime: now),
      !disabledUsers.contains(CaselessName(user.name))
    else { return }
    add(.account, id: nil, app: nil, as: snapshot.authenticator.identity(of: user).asVisitor)
  }

  /// Adds a device that does not exist yet, with the first app with which it would pass. Returns whether there is one.
  @discardableResult private mutating func addNewDevice(
    _ kind: Way.Kind, id: String?, of user: RegisteredUser?, named name: String, groups: [String], apps: [String]
  ) -> Bool {
    let isDisabled = disabledUsers.contains(CaselessName(user?.name ?? name))
    for app in apps {
      var device = RegisteredDevice(id: "", user: name, groups: groups, app: app, activated: now)
      if let user { device.inherit(from: user) }
      let assessed = snapshot.authenticator.assess(device, user: user, isUserDisabled: isDisabled)
      guard assessed.status != .userDisabled, assessed.status != .notEntitled else { continue }
      if add(kind, id: id, app: app.isEmpty ? nil : app, as: assessed.identity) { return true }
    }
    return false
  }

  @discardableResult private mutating func add(_ kind: Way.Kind, id: String?, app: String?, as identity: Identity)
    -> Bool
  {
    guard let entries = question.allowance(of: identity) else { return false }
    ways[identity.user, default: []].append(Way(kind: kind, id: id, app: app, allowedAs: entries))
    return true
  }

  private var unknown: [String] {
    let configuration = snapshot.configuration
    let certificates = configuration.clientAuthorities.map { authority in
      "The holders of certificates from the CA \((authority.commonName ?? "without a name").quoted) in clients.ca. "
        + "Each certificate names its own user and groups, and only the CA knows which it has issued."
    }
    let signIns = configuration.directory?.oidc.map { provider in
      "The people at \(provider.issuer) who have not signed in yet, and the groups that it will name at the next sign-in."
    }
    return certificates + (signIns.map { [$0] } ?? [])
  }

  private var notes: [String] {
    var notes: [String] = []
    if question.open.contains(where: { $0.decision.rule?.isEnforced == false }) {
      notes.append("The rule has `enforce: false`, so everybody with a credential passes.")
    }
    if case let labels = Set(question.rulesByAddress.map(\.label)).sorted(), !labels.isEmpty {
      let rules = labels.prefix(10).joined(separator: ", ")
      notes.append(
        "Others may reach this server by its address, under the rules for \(rules). Ask about the address too.")
    }
    if question.hasUnaskedPaths {
      notes.append(
        "The rule's `paths` may keep some of these users from parts of the server. Ask about a URL for those.")
    }
    if !question.open.isEmpty, question.open.allSatisfy(\.dependsOnDNS) {
      notes.append("DNS was not asked, so the server's addresses are still to be checked.")
    }
    return notes
  }
}
