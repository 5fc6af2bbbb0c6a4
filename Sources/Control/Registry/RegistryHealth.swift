import SallyportProxy
import SallyportRegistry
import SallyportTransport

/// Tracks whether the database works. It logs when that changes, and not again for each job.
final class RegistryHealth: Sendable {
  private enum Fault {
    case reading, writing, fullDisk
  }

  private let diagnostics: DiagnosticLog
  private let faults = Locked<Set<Fault>>([])
  private let reserve = Locked<Double?>(nil)

  init(diagnostics: DiagnosticLog) {
    self.diagnostics = diagnostics
  }

  var isHealthy: Bool { faults.withLock { $0.isEmpty } }

  /// The fraction of the disk reserve that is held, or nil for a database that has none.
  var reserveHeld: Double? {
    get { reserve.withLock { $0 } }
    set { reserve.withLock { $0 = newValue } }
  }

  /// Runs a read, and records whether it failed.
  func monitorRead<Value>(_ body: () throws -> Value) throws -> Value {
    try monitor(body, clearing: [.reading]) { _ in .reading }
  }

  /// Runs a write, and records whether it failed. Only an ordinary one shows that the disk is no longer full.
  func monitorWrite<Value>(_ priority: WritePriority = .ordinary, _ body: () throws -> Value) throws -> Value {
    try monitor(body, clearing: priority == .ordinary ? [.writing, .fullDisk] : [.writing]) {
      $0.isOutOfRoom ? .fullDisk : .writing
    }
  }

  func logStaleCache() {
    diagnostics.log("the registry has been away for registry.outage_limit, so this node admits nobody until it is back")
  }

  private func monitor<Value>(_ body: () throws -> Value, clearing cleared: Set<Fault>, fault: (RegistryError) -> Fault)
    throws -> Value
  {
    do {
      let value = try body()
      let hasRecovered = faults.withLock { faults in
        defer { faults.subtract(cleared) }
        return !faults.isEmpty && faults.isSubset(of: cleared)
      }
      if hasRecovered { diagnostics.log("the registry works again") }
      return value
    } catch let error as RegistryError {
      if faults.withLock({ $0.insert(fault(error)).inserted && $0.count == 1 }) { diagnostics.log(error.description) }
      throw error
    }
  }
}
