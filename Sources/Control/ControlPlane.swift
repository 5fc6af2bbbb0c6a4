package import SallyportConfiguration
import SallyportCrypto
package import SallyportPolicy
package import SallyportProxy
package import SallyportTransport

/// The state of the control plane: the registry's cache and writer, and the push channels. It outlasts a reload.
///
/// The data plane sees it only as a `DeviceRegistry`, and as the `LocalEndpoints` of each worker.
package final class ControlPlane: Sendable {
  let registryCache = RegistryCache()
  /// Nil without a `registry` section.
  let registryWriter: RegistryWriter?
  /// Nil without a `registry` section.
  let channelWriter: ChannelWriter?
  let rateLimits = DeviceRateLimits()
  let diagnostics: DiagnosticLog

  /// Opens and reads the registry, if the configuration has one. This blocks.
  package init(_ configuration: Configuration, diagnostics: DiagnosticLog) throws {
    self.diagnostics = diagnostics
    registryWriter = try configuration.registry.map { [registryCache] in
      try RegistryWriter(
        at: $0.database, assertions: configuration.assertions, registryCache: registryCache, diagnostics: diagnostics)
    }
    channelWriter = registryWriter.map(ChannelWriter.init)
    if registryWriter == nil { registryCache.signAlone(with: try SigningKey()) }
  }

  /// Whether an administrator's action is in force here and not yet in the database.
  package var hasUnsavedActions: Bool { registryCache.hasUnsavedOrders }

  /// Makes the device endpoints for the worker on `loop`.
  package func makeLocalEndpoints(on loop: EventLoop) -> any LocalEndpoints {
    DeviceEndpoints(control: self, on: loop)
  }

  /// Starts the registry's thread, and returns what the main loop must call on each round of housekeeping.
  package func start(in gateway: any RunningGateway) throws -> () -> Void {
    try registryWriter?.start(telling: gateway.workers, and: channelWriter?.deliveries)
    let maintenance = channelWriter.map { ChannelMaintenance(at: $0, among: gateway.workers) }
    let heartbeat = Heartbeat()
    return { [self] in
      let configuration = gateway.snapshot.configuration
      registryWriter?.poll(under: configuration)
      if !gateway.isDraining { heartbeat.beat(for: gateway) }
      maintenance?.make(under: configuration.channels, pinging: !gateway.isDraining)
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
  package var mayBeBehind: Bool { registryWriter.map { $0.isShared && $0.health.isGood } ?? false }
  package var disabledUsers: Set<CaselessName> { registryCache.disabledUsers }
  package var signingKeys: SigningKeys { registryCache.signingKeys }

  package func device(_ id: String) -> (device: RegisteredDevice, isUserDisabled: Bool)? {
    registryCache.device(id)
  }

  package func catchUp(for loop: EventLoop, completion: @escaping () -> Void) {
    guard let registryWriter else { return completion() }
    registryWriter.catchUp(for: loop, completion: completion)
  }
}

extension ConfigurationSnapshot {
  /// Returns the `registry` section, or throws the answer for a gateway that has none.
  func registry() throws(LocalRequestError) -> Configuration.Registry {
    guard let registry = configuration.registry else { throw .noRegistry }
    return registry
  }
}

extension LocalRequestError {
  static var noRegistry: LocalRequestError { LocalRequestError(404, "The gateway was started without a registry.") }
}
