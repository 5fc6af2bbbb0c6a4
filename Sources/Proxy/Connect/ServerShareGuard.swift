import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Takes a full server's connections back from a user who keeps most of them from the others.
///
/// Users take turns at such a server, but a turn comes only when a connection is free, and a client that does not read
/// or send frees none. So once another user has waited for a while, each worker ends one such request at each check.
final class ServerShareGuard {
  /// How long another user must have waited.
  private static let patience: Interval = .seconds(2)

  struct UserAtServer: Hashable {
    let user: String
    let server: Endpoint
  }

  /// What one worker has seen at the servers that are full.
  struct Report {
    /// The connections that each user's transfers occupy.
    var occupied: [UserAtServer: Int] = [:]
    /// The users who have waited for longer than `patience`.
    var waiting: [Endpoint: Set<String>] = [:]
  }

  private let shared: SharedState

  init(shared: SharedState) {
    self.shared = shared
  }

  func check(_ worker: Worker) {
    let fullServers = shared.connectionGovernor.servers.connectionsOfFullServers
    let transactions = fullServers.isEmpty ? [] : worker.tasks.members.compactMap { $0 as? Transaction }
    let transfers = Self.transfers(among: transactions)
    let report = Report(occupied: transfers.mapValues(\.count), waiting: Self.waitingUsers(among: transactions))
    let reports = shared.serverShareReports.withLock { reports in
      reports[ObjectIdentifier(self)] = report
      return reports.values
    }

    let newestOverShare = transfers.compactMap { holder, requests -> ForwardedRequest? in
      guard let connections = fullServers[holder.server] else { return nil }
      let occupied = reports.reduce(0) { $0 + $1.occupied[holder, default: 0] }
      let doOthersWait = reports.contains { $0.waiting[holder.server]?.contains { $0 != holder.user } == true }
      return doOthersWait && occupied > max(1, connections * 3 / 4) ? requests.max(by: Self.isOlder) : nil
    }
    // A dictionary's order differs from run to run, and a simulation must repeat exactly.
    for request in newestOverShare.sorted(by: Self.isOlder) {
      request.end(Termination(.overloaded, cause: "its user held most of a full server's connections"))
    }
  }

  private static func transfers(among transactions: [Transaction]) -> [UserAtServer: [ForwardedRequest]] {
    var transfers: [UserAtServer: [ForwardedRequest]] = [:]
    for case let request as ForwardedRequest in transactions {
      guard let server = request.occupiedServer else { continue }
      transfers[UserAtServer(user: request.identity.user, server: server), default: []].append(request)
    }
    return transfers
  }

  private static func waitingUsers(among transactions: [Transaction]) -> [Endpoint: Set<String>] {
    var users: [Endpoint: Set<String>] = [:]
    for transaction in transactions {
      guard let connector = transaction.connector, connector.hasBeenQueued(for: patience) else { continue }
      users[connector.route.countedServer, default: []].insert(transaction.identity.user)
    }
    return users
  }

  private static func isOlder(_ request: ForwardedRequest, than other: ForwardedRequest) -> Bool {
    request.metrics.requestStartDate ?? .never < other.metrics.requestStartDate ?? .never
  }
}
