import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy

/// The few things that all workers change. By default, none of them is locked for a warm request.
final class Shared: Sendable {
  let connectionQuota: ConnectionQuota = ConnectionQuota()
  let allowances: Allowances = Allowances()
  let attempts: Attempts = Attempts()
  let delegation: Delegation = Delegation()
  let roster: Roster = Roster()
  let workerCount: Int
  let registrar: Registrar?
  let postOffice: PostOffice?
  let pushStore: PushStore
  let transactionLog: LogWriter
  let diagnostics: Diagnostics

  init(_ configuration: Configuration, workerCount: Int) throws {
    self.workerCount = workerCount
    let limits = configuration.limits
    pushStore = PushStore(capacity: limits.pushStore, entryLimit: limits.pushSize)
    let diagnostics = try Diagnostics()
    self.diagnostics = diagnostics
    transactionLog = try LogWriter(to: LogFile(configuration.log.transactions), bufferLimit: limits.logBuffer) {
      diagnostics.say("cannot write the transaction log, so lines are dropped: \($0)")
    }
    registrar = try configuration.registry.map { [roster] in
      try Registrar(at: $0.database, assertions: configuration.assertions, roster: roster, diagnostics: diagnostics)
    }
    postOffice = registrar.map(PostOffice.init)
    if registrar == nil { roster.signAlone(with: try SigningKey()) }
  }

  func requiredRegistrar() throws(CallError) -> Registrar {
    guard let registrar else { throw .noRegistry }
    return registrar
  }

  func requiredPostOffice() throws(CallError) -> PostOffice {
    guard let postOffice else { throw .noRegistry }
    return postOffice
  }
}

extension CallError {
  static var noRegistry: CallError { CallError(404, "The gateway was started without a registry.") }
}
