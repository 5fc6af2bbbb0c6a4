import FoundationEssentials
import Glibc
import SallyportAgent
import SallyportClient
import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportSecureStore
import SallyportTransport
import SallyportWire

extension Command {
  static let agentInstall = Command(
    name: "agent install", summary: "Run the agent at each login, and point this user's browser, git and ssh at it",
    options: [.usualStore, .agentListen, .forward, .via, .noClientSettings],
    example: "sallyport agent install --forward 5432=db.corp.example:5432", run: asyncCommand(runInstall))

  static let agentUninstall = Command(
    name: "agent uninstall", summary: "Undo agent install, and keep the device and its store", options: [.usualStore],
    example: "sallyport agent uninstall", run: asyncCommand(runUninstall))
}

extension Option {
  fileprivate static let noClientSettings = Option(
    flag: "--no-client-settings", help: "Change no settings of the desktop, git or ssh, and only print what they need")
}

/// The environment variable that names the TPM. The agent needs the same one to get its key back.
private let tctiVariable = "TPM2TOOLS_TCTI"

private func runInstall(_ arguments: Arguments) async throws(CommandFailure) {
  let address = try arguments.loopbackAddress(in: .agentListen)
  let forwards = try arguments.forwards(beside: address)
  let keyStorage = try arguments.keyStorage()
  let tcti = environmentValue(tctiVariable)
  guard tcti == tcti?.printable else { throw arguments.usageError("\(tctiVariable) holds a control character") }
  let folders = try UserFolders()
  let unit = AgentUnit(in: folders)
  let device = try arguments.lockedDevice()
  let settings = try ClientSettings(folder: folders.settings, agent: address, store: device.store.directory)
  if let other = folders.installedStore, other != settings.store {
    throw .failed("the agent is installed for \(other.quoted); run `sallyport agent uninstall` first")
  }
  try await checkPorts([address.port] + forwards.map(\.port), at: address.address, of: device.store, unit: unit)

  let secret = try arguments.storeSecret()
  let list = try await mapFailure { try await device.serversForInstallation(secret: secret) }
  // A key that works stays where it is, unless a place is asked for.
  if keyStorage != .automatic || KeyStorage.key(for: device.store, mayPrompt: true) == nil {
    try await mapFailure { try await blocking { [store = device.store] in try keyStorage.saveKey(for: store) } }
  }

  try replaceLink(at: folders.storeLink, to: settings.store)
  try settings.write(list)
  let words =
    ["agent", "--store", settings.store, "--listen", "\(address)", "--client-settings", settings.folder]
    + forwards.flatMap { ["--forward", "\($0)"] }
  let variables: KeyValuePairs<String, String?> = [
    // It may hold a password, so it stays off the command line.
    "SALLYPORT_VIA": try arguments.localProxy()?.absoluteString,
    KeyStorage.variable: environmentValue(KeyStorage.variable),
    tctiVariable: tcti,
  ]
  let isRunning = try unit.install(
    AgentUnit.text(program: settings.program, arguments: words, store: settings.store, variables: variables))
  try Terminal.print(
    isRunning
      ? "The agent is running on \(address), and starts at each login."
      : "The agent is installed, and starts at your next login. It is not running: `systemctl --user` gets no answer.")

  let rows =
    setUpPrograms(in: folders, agent: address, changingSettings: !arguments.has(.noClientSettings))
    + forwards.map { ("forward", "\(SocketAddress(address.address, port: $0.port)) leads to \($0.server)") }
    + [("others", "take http://\(address) or socks5h://\(address) as their proxy")]
  try Terminal.print(Terminal.columns(rows.map { ($0, $1.printable) }))
}

/// Points each program at the agent. Returns a line for each, which says what was done or is left to do.
private func setUpPrograms(in folders: UserFolders, agent: SocketAddress, changingSettings: Bool) -> [(String, String)]
{
  func attempt(_ change: () throws(CommandFailure) -> Void, done: String, byHand: String) -> String {
    guard changingSettings else { return byHand }
    do { try change() } catch { return "not set up (\(error.message.trimmingPrefix("sallyport: "))): \(byHand)" }
    return done
  }
  let programs = DesktopPrograms(folders: folders)
  let pacURL = "http://\(agent)\(AgentSupervisor.pacPath)"
  let gitFile = ClientSettings.gitFile(in: folders.settings)
  let sshFile = ClientSettings.sshFile(in: folders.settings)
  let browser = attempt(
    { () throws(CommandFailure) in try programs.addToDesktop(pacURL: pacURL) },
    done: "GNOME's proxy setting is \(pacURL); on another desktop, give the browser that address",
    byHand: "give it the automatic proxy configuration \(pacURL)")
  let git = attempt(
    programs.addToGit, done: "its global settings include \(gitFile)", byHand: "add \(gitFile) to its include.path")
  let ssh = attempt(
    programs.addToSSH, done: "~/.ssh/config includes \(sshFile)",
    byHand: "end ~/.ssh/config with `Match all` and an Include of \(sshFile)")
  return [("browser", browser), ("git", git), ("ssh", ssh)]
}

/// Throws unless the agent will be able to listen. Ports of the installed agent, which is restarted, count as free.
@NetworkActor private func checkPorts(_ ports: [UInt16], at host: IPAddress, of store: SecureStore, unit: AgentUnit)
  async throws(CommandFailure)
{
  var ownPorts: [UInt16?] = []
  if let agent = store.runningAgent {
    guard unit.exists else { throw .failed("an agent is running for this store already; stop it first") }
    let running = try await agent.status().agent
    ownPorts = [(running?.listen).flatMap { Endpoint($0)?.port }]
    ownPorts += (running?.forwards ?? []).map { UInt16($0.prefix { $0 != "=" }) }
  }
  for address in ports.filter({ !ownPorts.contains($0) }).map({ SocketAddress(host, port: $0) }) {
    var inherited: [Int32] = []
    do {
      for listener in try Listener.group(at: address, on: [NetworkActor.loop], taking: &inherited) {
        listener.start { if case .success(let socket) = $0 { socket.close() } }
        listener.close()
      }
    } catch {
      throw .failed("cannot listen on \(address): \(error); choose another port")
    }
  }
}

extension Device {
  /// Opens the device and fetches its servers. That takes a gateway, so the policy that is checked is the current one.
  fileprivate func serversForInstallation(secret: String) async throws -> PermittedServers {
    try await unlock(password: secret)
    let refusal = await Result { try await authorize() }
    if let keyringRefusal {
      throw CommandFailure.failed("\(keyringRefusal); run `sallyport agent` in a terminal, which asks for the password")
    }
    try refusal.get()
    await finishLinking()
    if let list = try await permittedServers() { return list }
    Terminal.note("warning: the gateway lists no servers until it is upgraded, so the browser, git and ssh go direct")
    return PermittedServers(servers: [], signInHosts: [])
  }
}

private func runUninstall(_ arguments: Arguments) async throws(CommandFailure) {
  let folders = try UserFolders()
  let unit = AgentUnit(in: folders)
  let directory = try arguments.storeDirectory()
  if let other = folders.installedStore, other != realPath(of: directory) {
    throw .failed("the agent is installed for \(other.quoted), and not for \(directory.quoted)")
  }
  let wasInstalled = unit.exists
  try unit.uninstall()
  let store = try? SecureStore(at: directory)
  // A saved key stays if the password policy keeps one, or if it is all that opens the store.
  let status = store?.knownPasswordStatus
  let keepsKey = status?.policy?.keepsSavedKey == true || status?.hasPassword == false
  if !keepsKey {
    do { try store?.removeSavedKey() } catch { throw CommandFailure(error) }
    KeyStorage.removeKey(ofStoreAt: directory)
  }
  let programs = DesktopPrograms(folders: folders)
  programs.removeFromDesktop()
  programs.removeFromGit()
  ClientSettings.remove(from: folders.settings)
  unlink(folders.storeLink)
  rmdir(folders.settings)
  try programs.removeFromSSH()
  if wasInstalled, let address = store?.agentAddress {
    throw .failed("the agent is uninstalled, but still runs on \(address) with the store open; stop it, or log out")
  }
  let opening = keepsKey ? "keeps its saved key, as its policy asks" : "now opens only with its password"
  try Terminal.print(wasInstalled ? "The agent is uninstalled. The store \(opening)." : "No agent was installed.")
}
