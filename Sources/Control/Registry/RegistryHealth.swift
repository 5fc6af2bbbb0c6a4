import SallyportProxy
import SallyportRegistry
import SallyportTransport

/// Tracks whether the database works. It logs when that changes, and not again for each job.
final class RegistryHealth: Sendable {
  enum Operation {
    case read, write
  }

  private let diagnostics: DiagnosticLog
  private let failing = Locked<Set<Operation>>([])

  init(diagnostics: DiagnosticLog) {
    self.diagnostics = diagnostics
  }

  var isHealthy: Bool { failing.withLock { $0.isEmpty } }

  /// Runs a database operation, and records whether it failed.
  func monitor<Value>(_ operation: Operation, _ body: () throws -> Value) throws -> Value {
    do {
      let value = try body()
      if failing.withLock({ $0.remove(operation) != nil && $0.isEmpty }) { diagnostics.log("the registry works again") }
      return value
    } catch let error as RegistryError {
      if failing.withLock({ $0.insert(operation).inserted && $0.count == 1 }) { diagnostics.log(error.description) }
      throw error
    }
  }

  func logStaleCache() {
    diagnostics.log("the registry has been away for registry.outage_limit, so this node admits nobody until it is back")
  }
}
