import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// The query parameters that select tasks. A task must match all that are given.
struct TaskFilter: Sendable {
  private let id: String?
  /// The start of a task's id.
  private let reference: String?
  private let user: CaselessName?
  private let rule: String?
  private let server: (host: Host, port: UInt16?)?
  private let kind: TaskMetrics.Kind?
  private let outcomes: Set<Outcome>?

  init(_ request: LocalRequest) throws(LocalRequestError) {
    id = request.parameter("id")?.lowercased()
    reference = request.parameter("reference")?.lowercased()
    user = request.parameter("user").map(CaselessName.init)
    rule = request.parameter("rule")?.lowercased()
    server = try request.parameter("server", "a host, with or without a port") { text in
      Host(text).map { ($0, nil) } ?? Endpoint(text).map { ($0.host, $0.port) }
    }
    kind = try request.parameter("kind", "request, tunnel, push or udp", parse: TaskMetrics.Kind.init)
    outcomes = try request.parameter("outcome", "an outcome's name, refused or failed") { word in
      switch word {
      case "refused": Set(Outcome.allCases.filter(\.isRefusal))
      case "failed": Set(Outcome.allCases.filter(\.isServerFailure))
      default: Outcome(rawValue: word).map { [$0] }
      }
    }
  }

  func matches(_ task: borrowing TaskMetrics) -> Bool {
    if let id, id != task.id.description, id != task.traceID?.hex, id != task.tunnelID?.description { return false }
    if let reference, !task.id.description.hasPrefix(reference) { return false }
    if let user, !user.matches(task.user) { return false }
    if let rule, rule != task.rule { return false }
    if let kind, kind != task.kind { return false }
    if let outcomes, !outcomes.contains(task.outcome) { return false }
    guard let server else { return true }
    return task.request.server.map { $0.host == server.host && $0.port == server.port ?? $0.port } ?? false
  }
}
