import FoundationEssentials
import SallyportAgent
import SallyportClient
import SallyportDeviceProtocol
import SallyportSecureStore
import SallyportWire

/// Looks after the device of a running agent. It reports the device's state, opens the store from the keyring or through
/// a delegate, keeps the list of servers current, and serves the agent's own pages.
@NetworkActor final class AgentSupervisor {
  nonisolated static let statusPath = "/status.json"
  nonisolated static let pacPath = "/proxy.pac"
  private static let refreshInterval: Duration = .seconds(300)
  /// How long a browser that asks for the PAC file waits for the first list of servers.
  private static let firstListTimeout: Interval = .seconds(5)
  private static let longestKeyringPause = 5
  /// The attempt that may show the keyring's own prompt. The desktop has had 10 seconds by then to unlock it unasked.
  private static let promptingAttempt = 5

  private let device: Device
  private let address: SocketAddress
  private let settings: ClientSettings?
  /// What keeps the agent's address in the store, where other commands find it.
  private let publication: (any Sendable)?
  private let listChanged = LoopCondition()
  private var list: PermittedServers?
  private var isRefreshing = false

  init(
    of agent: Agent, at address: SocketAddress, forwards: [PortForward], as device: Device, settings: ClientSettings?
  ) {
    self.device = device
    self.address = address
    self.settings = settings
    list = settings?.savedList
    // A store on a read-only disk has an agent all the same.
    publication = try? device.store.publishAgentAddress("\(address)")
    let details = DeviceStatus.RunningAgent(listen: "\(address)", forwards: forwards.map(\.description))
    agent.pages[Self.statusPath] = {
      let json = try? JSONEncoder().encode(DeviceStatus(of: device, agent: details))
      return json.map { AgentPage(type: "application/json", text: String(decoding: $0, as: UTF8.self)) }
    }
    agent.pages[Self.pacPath] = { [self] in await pacFile() }
    let usualAdvice = agent.unlockAdvice
    agent.unlockAdvice = {
      if device.store.hasSavedKey { return "Run `sallyport status` to see what it waits for." }
      return device.delegateThatReopens(device.state).map { "Start and unlock \($0), and try again." } ?? usualAdvice()
    }
    device.reopenWithDelegateOnDemand()
  }

  /// Follows the device, and returns true when it is wiped. A locked agent keeps running: it tells callers why, keeps
  /// other users off its port, and can still be wiped.
  func runUntilWiped() async -> Bool {
    let hadSavedKey = device.store.hasSavedKey
    Task { await keepUnlocked() }
    Task { await device.noteViolations() }
    Task { while (try? await Task.sleep(for: Self.refreshInterval)) != nil { await refreshList() } }
    var last = Device.State.authorized
    for await event in device.events {
      switch event {
      case .state(.authorized), .reachability(isReachable: true), .configuration: Task { await refreshList() }
      default: break
      }
      guard case .state(let state) = event, state != last else { continue }
      last = state
      Terminal.note("sallyport: \(device.explanation(of: state))")
      guard state == .wiped else { continue }
      if let settings { ClientSettings.remove(from: settings.folder) }
      if hadSavedKey { await leaveDesktop() }
      return true
    }
    return false
  }

  /// Removes the key, and the desktop's proxy setting. Whoever took the agent's port would get the browser's traffic.
  private func leaveDesktop() async {
    try? await blocking { [store = device.store] in KeyStorage.removeKey(ofStoreAt: store.directory) }
    guard let folders = try? UserFolders(), folders.installedStore == settings?.store else { return }
    try? await blocking { DesktopPrograms(folders: folders).removeFromDesktop() }
  }

  /// Opens the store with the key in the keyring whenever it needs no more than that.
  private func keepUnlocked() async {
    // Only background authorisation leaves a saved key under an idle lock.
    let closed: Set<Device.State> = [.passwordRequired, .idleLocked]
    for await case .state(let state) in device.events where closed.contains(state) {
      var attempt = 0
      while closed.contains(device.state), device.store.hasSavedKey {
        attempt += 1
        await device.unlockFromKeyring(mayPrompt: attempt == Self.promptingAttempt)
        guard closed.contains(device.state) else { break }
        try? await Task.sleep(for: .seconds(min(attempt, Self.longestKeyringPause)))
      }
    }
  }

  /// Fetches the list of servers. If that fails, the last one stays.
  private func refreshList() async {
    guard !isRefreshing, device.state == .authorized, device.isReachable else { return }
    isRefreshing = true
    defer { isRefreshing = false }
    guard let fetched = try? await device.permittedServers(), fetched != list, device.state != .wiped else { return }
    list = fetched
    listChanged.notify()
    do { try settings?.write(fetched) } catch { Terminal.note(error.message) }
  }

  private func pacFile() async -> AgentPage? {
    try? await withTimeout(Self.firstListTimeout, throwing: .cancelled) { [self] in
      try await listChanged.wait { list != nil }
    }
    return list.map { AgentPage(type: "application/x-ns-proxy-autoconfig", text: $0.pacScript(agent: address)) }
  }
}

extension Device {
  /// Tries the key in the desktop's keyring. The state says whether that has worked.
  func unlockFromKeyring(mayPrompt: Bool) async {
    guard let key = try? await blocking({ [store] in KeyStorage.key(for: store, mayPrompt: mayPrompt) }) else {
      return
    }
    try? await unlock(password: key)
  }

  /// Returns what a state means for an agent, and what the user can do about it.
  func explanation(of state: State) -> String {
    if let explanation = complianceExplanation(of: state) { return explanation }
    if !store.hasSavedKey, let delegate = delegateThatReopens(state) {
      return "the device has locked; it opens again for a request while \(delegate) is unlocked"
    }
    let refusing = "requests are refused"
    let restart = "start the agent again, with the store's password"
    let hasKey = store.hasSavedKey
    return switch state {
    case .authorized: "the device is authorised again"
    case .passwordRequired where needsNewPassword:
      "the administrator demands a new password, so \(refusing): run `sallyport store password`\(hasKey ? "" : ", and \(restart)")"
    case .idleLocked where hasKey: "the device has locked itself after going unused, and opens again with its saved key"
    case .idleLocked:
      "the device has locked itself after going unused; open connections go on, new \(refusing): \(restart)"
    case .passwordRequired where hasKey: "the store is locked, so \(refusing) until the keyring or TPM gives its key"
    case .passwordRequired where passwordRequirement != nil:
      "\(keyringRefusal ?? ""), and \(refusing): run `sallyport agent uninstall`, and \(restart)"
    case .passwordRequired: "the store is locked, so \(refusing): \(restart)"
    case .offlineLocked where hasKey || !authenticationDelegates.isEmpty:
      "the device has been offline too long, so \(refusing) until it reaches its gateway"
    case .offlineLocked: "the device has been offline too long, so \(refusing): \(restart)"
    case .blocked: "the device is blocked or its user disabled; \(refusing) until that is lifted"
    case .notEntitled where needsSignIn:
      "the user must sign in again, so \(refusing): run `sallyport login`; the agent can stay running"
    case .notEntitled where needsActivation:
      "the app that vouched for this one has ended, so \(refusing): run `sallyport activate` with --replace"
    case .notEntitled: "the user may not use this app, or this version of it; \(refusing) until that changes"
    case .locked:
      "an administrator has locked the device, or wrong passwords have, so \(refusing): run `sallyport unlock`\(hasKey ? "" : ", and \(restart)")"
    case .expired: "the gateway no longer takes the device's certificate, so \(refusing): activate it again"
    case .wiped: "its user or an administrator has wiped the device; its store is erased, and the agent stops"
    }
  }

  /// The reason why the keyring may not hold the store's key, if there is one.
  var keyringRefusal: String? {
    passwordRequirement.map { "the administrator demands the store's password (\($0)), so no keyring may hold its key" }
  }
}

extension SecureStore {
  /// The agent that runs for this store, if there is one.
  var runningAgent: AgentClient? { agentAddress.flatMap { Endpoint($0) }.map(AgentClient.init) }
}
