package import SallyportConfiguration
import SallyportCrypto
package import SallyportPolicy
package import SallyportProxy
package import SallyportRegistry
package import SallyportTransport
package import SallyportWire

/// The state of the control plane: the registry's cache and writer, and the push channels. It outlasts a reload.
///
/// The data plane sees it only as a `DeviceRegistry`, and as the `LocalEndpoints` of each worker.
package final class ControlPlane: Sendable {
  let registryCache = RegistryCache()
  /// The writer, or nil without a `registry` section.
  let registryWriter: RegistryWriter?
  /// The writer for push channels, or nil without a `registry` section.
  let channelWriter: ChannelWriter?
  let sightings = DeviceSightings()
  /// The syncs of users, or nil without a `registry` section.
  let syncScheduler: SyncScheduler?
  let rateLimits = DeviceRateLimits()
  let scepThread = SCEPThread()
  let signIn = SignInState()
  let portalLimits = PortalRateLimits()
  /// The configuration watches that are open.
  let watchShare = RequesterShares(capacity: 1 << 20, limitForEach: ConfigurationWatches.limitPerDevice)
  /// The pings that are running.
  let pingShare = RequesterShares(capacity: PingScheduler.concurrentPingLimit)
  /// The threads on which reports are made, which may take seconds.
  let reportThreads = ThreadPool(threads: 2, queue: 64)
  let diagnostics: DiagnosticLog
  private let startedHistoryWriter = Locked<HistoryWriter?>(nil)

  /// Opens and reads the registry, if the configuration has one. This blocks.
  package init(_ configuration: Configuration, diagnostics: DiagnosticLog, auditLog: any AuditLog) throws {
    self.diagnostics = diagnostics
    registryWriter = try configuration.registry.map { [registryCache] in
      try RegistryWriter(
        at: $0.database, assertions: configuration.assertions, registryCache: registryCache, diagnostics: diagnostics,
        auditLog: auditLog)
    }
    channelWriter = registryWriter.map { [registryCache] in ChannelWriter(at: $0, registryCache: registryCache) }
    syncScheduler = registryWriter.map(SyncScheduler.init)
    if registryWriter == nil { registryCache.setStandaloneKey(try SigningKey()) }
  }

  /// Whether an administrator's action is in force here and not yet in the database.
  package var hasUnsavedActions: Bool { registryCache.hasUnsavedActions }

  /// The history's writer, for use on the main loop. It is nil before the start, and without a `registry` section.
  var historyWriter: HistoryWriter? { startedHistoryWriter.withLock { $0 } }

  /// Makes the device endpoints for the worker on `loop`.
  package func makeLocalEndpoints(on loop: EventLoop) -> any LocalEndpoints {
    DeviceEndpoints(control: self, on: loop)
  }

  /// Starts the registry's thread, and returns the periodic job that the main loop's housekeeping must run.
  package func start(in gateway: any RunningGateway) throws -> () -> Void {
    try registryWriter?.start(workers: gateway.workers, dispatcher: channelWriter?.dispatcher)
    let maintenance = channelWriter.map {
      ChannelMaintenance(
        channelWriter: $0, workers: gateway.workers, pingShare: pingShare, registryCache: registryCache)
    }
    let heartbeat = registryWriter.flatMap { $0.isShared ? Heartbeat(registryWriter: $0, on: gateway.loop) : nil }
    let sightingSaver = registryWriter.map {
      SightingSaver(of: sightings, registryWriter: $0, workers: gateway.workers)
    }
    let logMaintenance = registryWriter.map { LogMaintenance(registryWriter: $0, on: gateway.loop) }
    startedHistoryWriter.withLock { $0 = registryWriter.map { HistoryWriter(in: gateway, registryWriter: $0) } }
    return { [self] in
      let configuration = gateway.snapshot.configuration
      registryWriter?.poll(under: configuration)
      if !gateway.isDraining { heartbeat?.sendIfDue(GatewayNode(gateway)) }
      sightingSaver?.runIfDue()
      logMaintenance?.runIfDue(under: configuration.registry?.deviceLogs)
      historyWriter?.runIfDue(under: configuration.history)
      signIn.findSignInHostIfDue(in: gateway)
      syncScheduler?.syncIfDue(in: gateway)
      maintenance?.run(under: configuration.channels, startsPings: !gateway.isDraining)
    }
  }

  /// Saves when devices were last seen and the history, before the process ends. `completion` is called on `loop`,
  /// within two seconds.
  package func saveBeforeExit(on loop: EventLoop, completion: @escaping () -> Void) {
    guard let registryWriter else { return completion() }
    let wait = BoundedWait(for: .seconds(2), on: loop, then: completion)
    sightings.save(with: registryWriter, on: loop) { [historyWriter] in
      historyWriter?.save(completion: wait.finish)
    }
  }

  func requiredRegistryWriter() throws(LocalRequestError) -> RegistryWriter {
    guard let registryWriter else { throw .noRegistry }
    return registryWriter
  }

  func requiredChannelWriter() throws(LocalRequestError) -> ChannelWriter {
    guard let channelWriter else { throw .noRegistry }
    return channelWriter
  }
}

extension ControlPlane: DeviceRegistry {
  package var isCurrent: Bool { registryCache.isCurrent }
  package var mayBeBehind: Bool { registryWriter.map { $0.isShared && $0.health.isHealthy } ?? false }
  package var disabledUsers: Set<CaselessName> { registryCache.disabledUsers }
  package var signingKeys: SigningKeys { registryCache.signingKeys }

  package func device(_ id: String) -> (device: RegisteredDevice, isUserDisabled: Bool)? {
    registryCache.device(id)
  }

  package func user(id: String) -> RegisteredUser? {
    registryCache.user(id: id)
  }

  package func user(named name: CaselessName) -> RegisteredUser? {
    registryCache.user(named: name.text)
  }

  package func users(formerlyNamed name: CaselessName) -> [RegisteredUser] {
    registryCache.users(formerlyNamed: name)
  }

  package func noteConnection(of device: String, from address: IPAddress) {
    sightings.note(device, at: address)
  }

  package func catchUp(for loop: EventLoop, completion: @escaping () -> Void) {
    guard let registryWriter else { return completion() }
    registryWriter.catchUp(for: loop, completion: completion)
  }
}

extension ConfigurationSnapshot {
  /// Returns the `registry` section, or throws the error response of a gateway that has none.
  func registry() throws(LocalRequestError) -> Configuration.Registry {
    guard let registry = configuration.registry else { throw .noRegistry }
    return registry
  }
}

extension LocalRequestError {
  static var noRegistry: LocalRequestError { LocalRequestError(404, "The gateway was started without a registry.") }
}
