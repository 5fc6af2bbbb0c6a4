import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The rules for reaching a server, without I/O. Each event returns what `UpstreamConnector` is to do next.
///
///     idle ──start──▶ resolving ──resolved──▶ connecting ──connected──▶ connected
///       ▲                 │                       │                         │
///       ├── try again ────┴───── a failure ───────┘                         │
///       │                           └──▶ failed, if nothing is left to try  │
///       └───────────────────────────── cancel ──────────────────────────────┘
///
/// An event that does not belong to the current state, such as the late answer to a cancelled lookup, does nothing.
struct ConnectorStateMachine {
  enum State: Equatable {
    /// No attempt is under way.
    case idle
    /// The hop's name is being looked up, for the attempt with this number.
    case resolving(attempt: Int)
    /// The addresses have passed the policy, and a connection is being taken from the pool or dialled.
    case connecting
    /// The owner has its stream.
    case connected
    /// Everything in the plan has been tried.
    case failed
  }

  enum Action: Equatable {
    case none
    case resolve(Host, attempt: Int)
    /// Get a connection to one of these addresses.
    case connect([SocketAddress])
    /// The attempt has failed, and the plan has another.
    case tryAgain
    case fail(Termination)
  }

  /// The most times that one task is queued again because its server was full.
  static let fullServerRetryLimit = 4

  private(set) var state: State = .idle
  var plan: FailoverPlan
  private var attemptCount = 0
  private var fullServerRetries = 0

  init(following plan: FailoverPlan) {
    self.plan = plan
  }

  mutating func start(with permit: borrowing Permit) -> Action {
    guard state == .idle else { return .none }
    let host = plan.route.hop.host
    guard plan.route.parent != nil || permit.allows(.unresolved(host)) else {
      return advance(after: Termination(.addressProhibited, cause: "the member \(host) is in deny"))
    }
    attemptCount += 1
    state = .resolving(attempt: attemptCount)
    return .resolve(host, attempt: attemptCount)
  }

  /// Takes the answer to a lookup, and puts each of its addresses to the access policy.
  mutating func resolved(_ result: Result<Resolution, ResolutionFailure>, attempt: Int, with permit: borrowing Permit)
    -> Action
  {
    guard state == .resolving(attempt: attempt) else { return .none }
    let resolution: Resolution
    do { resolution = try result.get() } catch { return advance(after: Termination(error)) }

    let route = plan.route
    let isDirect = route.parent == nil
    var permitted: [SocketAddress] = []
    for address in resolution.addresses {
      let candidate = SocketAddress(address, port: route.hop.port)
      if permit.allows(isDirect ? .resolved(route.hop.host, candidate) : .parent(candidate)) {
        permitted.append(candidate)
      }
    }
    guard !permitted.isEmpty else {
      let places = isDirect ? resolution.addresses.map(\.description) : ["\(route.server) through \(route.hop)"]
      return advance(
        after: Termination(.addressProhibited, cause: "the server is at \(places.joined(separator: ", "))"))
    }
    state = .connecting
    return .connect(permitted)
  }

  /// Takes a failure to connect. If the plan has nothing else, and `isServerFull` says that the server has only too
  /// many connections, the same one is tried again.
  mutating func connectFailed(_ failure: Termination, isServerFull: () -> Bool = { false }) -> Action {
    guard state == .connecting else { return .none }
    let action = advance(after: failure)
    guard state == .failed, fullServerRetries < Self.fullServerRetryLimit, isServerFull() else { return action }
    fullServerRetries += 1
    state = .idle
    return .tryAgain
  }

  mutating func connected() {
    guard state == .connecting else { return }
    state = .connected
    plan.noteSuccess()
  }

  /// Gives up the current attempt, or its stream. The plan stays where it is.
  mutating func cancel() {
    if state != .failed { state = .idle }
  }

  private mutating func advance(after failure: Termination) -> Action {
    do {
      try plan.advance(after: failure)
      state = .idle
      return .tryAgain
    } catch {
      state = .failed
      return .fail(error)
    }
  }
}
