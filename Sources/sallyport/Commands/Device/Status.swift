import FoundationEssentials
import SallyportAgent
import SallyportClient
import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportSecureStore

extension Command {
  static let status = Command(
    name: "status", summary: "Show this device's state, its gateway and its agent",
    options: [.usualStore, .via, .json],
    example: "sallyport status", run: asyncCommand(runStatus))
}

/// What `status` prints. The members' names are the keys of `--json`. A locked store hides most of them.
struct DeviceStatus: Codable {
  struct RunningAgent: Codable {
    let listen: String
    let forwards: [String]
  }

  let state: String
  /// What keeps the device from being used, and what to do.
  var problem: String?
  let device: String?
  let user: String?
  let app: String?
  let gateways: [String]
  let reachable: Bool
  let certificateExpires: Timestamp?
  let signInBy: Timestamp?
  let needsSignIn: Bool
  let store: String
  /// Whether a key for the keyring has been made, and not revoked.
  let keyring: Bool
  let passwordRequiredBy: String?
  let passwordExpires: Timestamp?
  /// Nil from an agent of an earlier release.
  let needsNewPassword: Bool?
  let agent: RunningAgent?
  /// Nil from an agent of an earlier release. So is `localBlocks`, and also while the store is locked.
  let violations: [RuleViolation]?
  let localBlocks: [LocalBlock]?
  /// The apps that can unlock the store, or nil if there is none.
  let delegates: [String]?

  init(of source: Device, agent: RunningAgent?) {
    func timestamp(_ date: Date) -> Timestamp { Timestamp(unixTime: Int(date.timeIntervalSince1970)) }
    state = source.state.rawValue
    problem = source.state == .authorized ? nil : source.explanation(of: source.state)
    device = source.id
    user = source.user
    app = source.app
    gateways = source.gateways.map(\.absoluteString)
    reachable = source.isReachable
    certificateExpires = source.certificateExpires.map(timestamp)
    signInBy = source.signInBy.map(timestamp)
    needsSignIn = source.needsSignIn
    store = realPath(of: source.store.directory)
    keyring = source.store.hasSavedKey
    passwordRequiredBy = source.passwordRequirement
    passwordExpires = source.passwordExpires.map(timestamp)
    needsNewPassword = source.needsNewPassword
    self.agent = agent
    violations = source.ruleViolations
    localBlocks = try? source.localBlocks.all()
    let linked = source.authenticationDelegates
    delegates = linked.isEmpty ? nil : linked
  }

  fileprivate var text: String {
    let gateway = "\(gateways.joined(separator: ", ")) (\(reachable ? "connected" : "not connected"))"
    let opening =
      keyring ? "the key in the keyring or TPM" : "its password" + (passwordRequiredBy.map { " (\($0))" } ?? "")
    let orDelegate = delegates == nil ? "" : ", or by a delegate"
    let rows: [(String, String?)] =
      [
        ("State", state), ("Problem", problem), ("User", user), ("Device", device), ("App", app),
        ("Gateway", gateways.isEmpty ? nil : gateway),
        ("Certificate until", certificateExpires?.date.formatted(.iso8601)),
        ("Sign in by", signInBy?.date.formatted(.iso8601)), ("Store", "\(store), opened with \(opening)\(orDelegate)"),
        ("Delegates", delegates?.joined(separator: ", ")),
        ("Password until", passwordExpires?.date.formatted(.iso8601)),
        ("Agent", agent.map { "listening on \($0.listen)" } ?? "not running"),
      ] + (agent?.forwards ?? []).map { ("Forward", $0) }
    let restrictions: [(String, String?)] =
      (violations ?? []).map { ("Violation", "\($0.rule) (\($0.action.rawValue)): \($0.reason)") }
      + (localBlocks ?? []).map { ("Local block", $0.summary) }
    return Terminal.columns((rows + restrictions).compactMap { name, value in value.map { (name, $0.printable) } })
  }
}

private func runStatus(_ arguments: Arguments) async throws(CommandFailure) {
  let status = try await arguments.deviceStatus()
  try arguments.has(.json) ? Terminal.print(json: status) : Terminal.print(status.text)
  guard status.state == Device.State.authorized.rawValue else { throw .alreadyReported }
}

extension AgentClient {
  func status() async throws(CommandFailure) -> DeviceStatus {
    do { return try await JSONDecoder().decode(DeviceStatus.self, from: page(at: AgentSupervisor.statusPath)) } catch {
      throw CommandFailure(error)
    }
  }
}

extension Arguments {
  /// Asks the running agent, whose state is the one that programs meet. Without one, it opens the store.
  fileprivate func deviceStatus() async throws(CommandFailure) -> DeviceStatus {
    // An agent learns only within a minute that wrong passwords have locked its store.
    if let agent = try store().runningAgent, try !store().knownPasswordStatus.needsUnlockKey {
      return try await agent.status()
    }
    let device = try lockedDevice()
    do {
      try await unlock(device)
      try await device.authorize()
      // The gateway's view may have withdrawn a delegate.
      await device.finishLinking()
      var status = DeviceStatus(of: device, agent: nil)
      if (try? UserFolders())?.installedStore == status.store { status.problem = AgentUnit.notRunning }
      return status
    } catch {
      // A device that was read, and is then refused or locked, has a status to show.
      guard device.id != nil || device.state == .locked, let refusal = error as? ClientError else {
        throw CommandFailure(error)
      }
      var status = DeviceStatus(of: device, agent: nil)
      status.problem = refusal.descriptionForCommands
      return status
    }
  }
}
