import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy

/// The few things that all workers change. By default, none of them is locked for a warm request.
final class SharedState: Sendable {
  let connectionQuota = ConnectionQuota()
  let userQuotas = UserQuotas()
  let attempts = DeviceRateLimits()
  let delegation = KerberosDelegation()
  let registryCache = RegistryCache()
  let workerCount: Int
  let registryWriter: RegistryWriter?
  let channelWriter: ChannelWriter?
  let pushStore: PushStore
  let transactionLog: LogWriter
  let diagnostics: DiagnosticLog

  init(_ configuration: Configuration, workerCount: Int) throws {
    self.workerCount = workerCount
    let limits = configuration.limits
    pushStore = PushStore(capacity: limits.pushStore, entryLimit: limits.pushSize)
    let diagnostics = try DiagnosticLog()
    self.diagnostics = diagnostics
    transactionLog = try LogWriter(to: LogFile(configuration.log.transactions), bufferLimit: limits.logBuffer) {
      diagnostics.log("cannot write the transaction log, so lines are dropped: \($0)")
    }
    registryWriter = try configuration.registry.map { [registryCache] in
      try RegistryWriter(
        at: $0.database, assertions: configuration.assertions, registryCache: registryCache, diagnostics: diagnostics)
    }
    channelWriter = registryWriter.map(ChannelWriter.init)
    if registryWriter == nil { registryCache.signAlone(with: try SigningKey()) }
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

extension LocalRequestError {
  static var noRegistry: LocalRequestError { LocalRequestError(404, "The gateway was started without a registry.") }
}
