import FoundationEssentials
import SallyportClient
import SallyportCrypto
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportTransport
import SallyportWire

/// The gateway of a `Simulation`. It passes each request to its own endpoints or to the scripted servers, and owns the
/// folder of the simulated stores.
@NetworkActor final class SimulatedGateway: GatewaySimulator {
  private struct RunningDevice {
    weak var runtime: DeviceRuntime?
  }

  nonisolated let folder: String
  nonisolated let url: URL
  nonisolated let endpoint: Endpoint
  nonisolated let keyring = SimulatedKeyring()
  nonisolated let servers: SimulatedServers
  nonisolated let channels = SimulatedChannels()
  nonisolated let logs = SimulatedLogs()
  lazy var registry = SimulatedRegistry(authority: authority)
  lazy var machine = SimulatedMachine()
  /// The sign-ins that wait for the test, by their address.
  private var signIns: [URL: Promise<String>] = [:]

  private nonisolated let authority: CertifiedKey
  private nonisolated let simulatedClock: SimulatedClock
  private var isReachable = true
  private var exchanges = SlotTable<SimulatedExchange>()
  private var runningDevices: [RunningDevice] = []
  private var workBetweenApps: [Task<Void, Never>] = []

  nonisolated init(date: Date) throws(ClientError) {
    let id = randomText(count: 16).lowercased()
    do { authority = try CertificateTemplate(.authority, commonName: "Simulation \(id)", days: 365).issue() } catch {
      throw ClientError(wrapping: error)
    }
    folder = FileManager.default.temporaryDirectory.appending(path: "sallyport-simulation-\(id)").path
    do { try FileManager.default.createDirectory(atPath: folder, withIntermediateDirectories: false) } catch {
      throw ClientError(.localError, "cannot make the folder \(folder)", underlyingError: error)
    }
    endpoint = Endpoint(.name("\(id).simulation.invalid"), port: 443)
    url = URL(string: "https://\(endpoint.host)")!
    simulatedClock = SimulatedClock(at: date)
    servers = SimulatedServers(by: simulatedClock)
  }

  deinit {
    try? FileManager.default.removeItem(atPath: folder)
  }

  nonisolated var clock: any ClientClock { simulatedClock }
  nonisolated var date: Date { simulatedClock.date }

  // MARK: What the client asks for

  func openStream(as credential: GatewayCredential?) throws(ClientError) -> any OutgoingStream {
    guard isReachable else {
      throw ClientError(.gatewayUnreachable, "cannot reach the gateway: the simulation is offline")
    }
    return SimulatedExchange { [self] head, exchange in
      let slot = exchanges.insert(exchange)
      defer { exchanges.remove(at: slot) }
      guard isReachable else { return exchange.reset() }
      do {
        try await serve(head, from: registry.device(showing: credential), on: exchange)
      } catch {
        await exchange.refuse(with: ClientError(wrapping: error))
      }
    }
  }

  func attach(_ runtime: DeviceRuntime) {
    runningDevices.removeAll { $0.runtime == nil }
    runningDevices.append(RunningDevice(runtime: runtime))
  }

  func track(_ work: Task<Void, Never>) {
    workBetweenApps.append(work)
  }

  func signInCode(for address: URL) -> Promise<String> {
    let code = Promise<String>()
    signIns[address] = code
    return code
  }

  private func serve(_ head: RequestHead, from device: SimulatedRegistry.Device?, on exchange: SimulatedExchange)
    async throws
  {
    guard head.target?.host != endpoint.host else { return try await serveEndpoint(head, from: device, on: exchange) }
    if let device { try registry.requireActive(device) }
    try await servers.serve(head, on: exchange)
  }

  // MARK: What the test does

  /// The code of a sign-in is simply its user's name.
  func signIn(at address: URL, as user: String) throws(ClientError) {
    guard let code = signIns.removeValue(forKey: address) else {
      throw ClientError(.badRequest, "no sign-in waits at that address")
    }
    code.complete(.success(user))
  }

  func changeDevices(_ change: (inout SimulatedRegistry.Device) -> Void) async {
    for index in registry.devices.indices { change(&registry.devices[index]) }
    await synchronize()
  }

  func changeSettings(_ change: (inout SimulatedRegistry.Settings) -> Void) async {
    change(&registry.settings)
    await synchronize()
  }

  func setReachable(_ isReachable: Bool) async {
    self.isReachable = isReachable
    if !isReachable { for exchange in exchanges.members { exchange.reset() } }
    await synchronize()
  }

  func advance(by duration: Duration) async {
    simulatedClock.jump(by: duration)
    for device in runningDevices { device.runtime?.timePassed() }
    await simulatedClock.fireDueTimers()
    await synchronize()
  }

  func synchronize() async {
    channels.follow(registry)
    for device in runningDevices {
      let isCurrent = try? await device.runtime?.refresh()
      // The attempt that has failed may have been the device's own, begun just before the simulation went online.
      if isCurrent == false, isReachable { _ = try? await device.runtime?.refresh() }
    }
    for device in runningDevices { await device.runtime?.followMachine() }
    while let work = workBetweenApps.popLast() { await work.value }
  }
}
