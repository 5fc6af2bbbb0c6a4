package import SallyportPolicy
package import SallyportTransport
package import SallyportWire

/// The state that all workers share, and that outlasts a reload. By default a warm request takes none of its locks.
package final class SharedState: Sendable {
  package let connectionQuota = ConnectionQuota()
  package let connectionGovernor: ConnectionGovernor
  package let memory: MemoryBudget
  package let lastDNSAnswers = LastAnswers()
  package let refusals = RefusalHistory()
  package let history = UnsavedHistory()
  /// The host of the provider's sign-in page, which only its discovery document names. Tunnels to it stay sealed.
  package let signInHost = Locked<Host?>(nil)
  package let pushStore: PushStore
  package let diagnostics: DiagnosticLog
  /// The latest report of each worker's `ServerShareGuard`.
  let serverShareReports = Locked<[ObjectIdentifier: ServerShareGuard.Report]>([:])
  let userQuotas = UserQuotas()
  /// Signs the certificates of terminated servers, so that no worker's loop waits for that.
  let certificateSigner = ThreadPool(threads: 1, queue: 1024)
  let delegation = KerberosDelegation()
  let registry: any DeviceRegistry
  let transactionLog: any LogSink
  let workerCount: Int

  /// The two limits are the process's. They are asked again and again, since an operator can change them.
  package init(
    limits: Limits, workerCount: Int, registry: any DeviceRegistry, transactionLog: any LogSink,
    diagnostics: DiagnosticLog, descriptorLimit: @escaping @Sendable () -> Int,
    memoryLimit: @escaping @Sendable () -> Int
  ) {
    pushStore = PushStore(capacity: limits.pushStore, entryLimit: limits.pushSize)
    connectionGovernor = ConnectionGovernor(descriptorLimit: descriptorLimit, workerCount: workerCount)
    memory = MemoryBudget(processLimit: memoryLimit)
    self.workerCount = workerCount
    self.registry = registry
    self.transactionLog = transactionLog
    self.diagnostics = diagnostics
  }
}
