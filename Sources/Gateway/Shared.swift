import SallyportConfiguration
import SallyportPolicy

/// The few things that all workers change. By default, none of them is locked for a warm request.
final class Shared: Sendable {
  let connectionQuota: ConnectionQuota = ConnectionQuota()
  let allowances: Allowances = Allowances()
  let pushStore: PushStore
  let transactionLog: LogWriter
  let diagnostics: Diagnostics

  init(_ configuration: Configuration) throws {
    let limits = configuration.limits
    pushStore = PushStore(capacity: limits.pushStore, entryLimit: limits.pushSize)
    let diagnostics = try Diagnostics()
    self.diagnostics = diagnostics
    transactionLog = try LogWriter(to: LogFile(configuration.log.transactions), bufferLimit: limits.logBuffer) {
      diagnostics.say("cannot write the transaction log, so lines are dropped: \($0)")
    }
  }
}
