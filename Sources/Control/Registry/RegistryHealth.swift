import SallyportProxy
import SallyportRegistry
import SallyportTransport

/// Whether the database works. It says when that changes, and not again for each job.
final class RegistryHealth: Sendable {
  enum Operation {
    case read, write
  }

  private let diagnostics: DiagnosticLog
  private let failing: Locked<Set<Operation>> = Locked([])

  init(diagnostics: DiagnosticLog) {
    self.diagnostics = diagnostics
  }

  var isGood: Bool { failing.withLock { $0.isEmpty } }

  func watching<Answer>(_ operation: Operation, _ body: () throws -> Answer) throws -> Answer {
    do {
      let answer = try body()
      if failing.withLock({ $0.remove(operation) != nil && $0.isEmpty }) { diagnostics.log("the registry works again") }
      return answer
    } catch let error as RegistryError {
      if failing.withLock({ $0.insert(operation).inserted && $0.count == 1 }) { diagnostics.log(error.description) }
      throw error
    }
  }

  func noteLapse() {
    diagnostics.log("the registry has been away for registry.outage_limit, so this node admits nobody until it is back")
  }
}
