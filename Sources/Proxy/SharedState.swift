package import SallyportPolicy

/// The state that all workers share, and that outlasts a reload. By default a warm request takes none of its locks.
package final class SharedState: Sendable {
  package let connectionQuota = ConnectionQuota()
  package let pushStore: PushStore
  package let diagnostics: DiagnosticLog
  /// Returns the process's limit on open descriptors. It is asked each time, since an operator can change it.
  package let descriptorLimit: @Sendable () -> Int
  let userQuotas = UserQuotas()
  let delegation = KerberosDelegation()
  let registry: any DeviceRegistry
  let transactionLog: any LogSink
  let workerCount: Int

  package init(
    limits: Limits, workerCount: Int, registry: any DeviceRegistry, transactionLog: any LogSink,
    diagnostics: DiagnosticLog, descriptorLimit: @escaping @Sendable () -> Int
  ) {
    pushStore = PushStore(capacity: limits.pushStore, entryLimit: limits.pushSize)
    self.workerCount = workerCount
    self.registry = registry
    self.transactionLog = transactionLog
    self.diagnostics = diagnostics
    self.descriptorLimit = descriptorLimit
  }
}
