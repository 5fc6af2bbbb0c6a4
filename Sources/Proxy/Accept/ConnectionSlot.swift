import SallyportPolicy
import SallyportTransport
import SallyportWire

/// One connection's place within the connection limits.
///
/// It is held for as long as the descriptor is open, which may be well after the last request.
final class ConnectionSlot {
  /// The least number of unauthenticated connections that a worker allows. With fewer, a few devices that connect
  /// together would evict each other.
  private static let minimumUnauthenticated = 16

  private let quota: ConnectionQuota
  private let descriptors: DescriptorBudget
  private let unauthenticated: UnauthenticatedConnections
  /// The most connections that there may be, when this one came.
  private let capacity: Int
  /// The most of those on this worker that may be unauthenticated.
  private let unauthenticatedCapacity: Int
  /// The client's address, once the connection counts against it.
  private var address: IPAddress?
  /// The user against whose share it counts, once that is known.
  private var user: String?
  /// The connection's number among the unauthenticated connections, until it authenticates.
  private var serial: Int?
  private var isWaiting = false
  private(set) var isReleased = false

  /// Takes a place, evicting the oldest unauthenticated connection if there are too many of those.
  init(for connection: DownstreamConnection, on worker: Worker) throws(ConnectionQuota.Limit) {
    let shared = worker.shared
    quota = shared.connectionQuota
    descriptors = shared.connectionGovernor.descriptors
    unauthenticated = worker.unauthenticated

    let lowest = Self.lowestLimit(on: worker)
    capacity = lowest.count
    let workersShare = min(worker.limits.unauthenticated, capacity / 2) / shared.workerCount
    unauthenticatedCapacity = max(workersShare, Self.minimumUnauthenticated)
    if unauthenticated.count >= unauthenticatedCapacity {
      unauthenticated.oldest?.abort(for: .unauthenticated)
    }
    // A connection can't wait for idle ones to give way, so they do before the last descriptor is gone.
    if descriptors.usedCount > descriptors.capacityForClients {
      worker.upstreams.pool.closeIdleConnections()
      worker.upstreams.pool.reclaimDescriptors()
    }
    guard quota.admit(upTo: capacity) else { throw lowest.limit }
    do {
      try descriptors.take()
    } catch {
      quota.release(attributedTo: nil)
      throw .descriptors
    }
    serial = unauthenticated.insert(connection)
  }

  /// Returns the limit that allows the fewest connections now, and how many it allows.
  private static func lowestLimit(on worker: Worker) -> (limit: ConnectionQuota.Limit, count: Int) {
    let capacities: [(limit: ConnectionQuota.Limit, count: Int)] = [
      (.descriptors, worker.shared.connectionGovernor.descriptors.capacityForClients),
      (.total, worker.limits.connections),
      (.memory, worker.memoryGuard.connectionCapacity),
    ]
    return capacities.min { $0.count < $1.count } ?? capacities[0]
  }

  var unauthenticatedRoom: Int { max(0, unauthenticatedCapacity - unauthenticated.count) }

  /// Whether its user has no more than a fair share of the descriptors and the connections.
  var isWithinShare: Bool {
    user.map { descriptors.isWithinShare($0, otherRoom: capacity - quota.openCount) } ?? true
  }

  /// Counts the connection against its client's address.
  func attribute(to address: IPAddress, within limits: Limits) throws(ConnectionQuota.Limit) {
    if let limit = quota.attribute(to: address, within: limits) { throw limit }
    self.address = address
  }

  /// Notes whether its hello waits in the `HandshakeQueue`. That delay is ours, so meanwhile the connection does not
  /// count among the unauthenticated ones of its address.
  func setWaiting(_ isWaiting: Bool) {
    guard isWaiting != self.isWaiting, serial != nil, let address else { return }
    self.isWaiting = isWaiting
    if isWaiting { quota.releaseUnauthenticated(at: address) } else { quota.countUnauthenticated(at: address) }
  }

  /// Counts the connection against its user from now on, if it has one.
  func markAuthenticated(as user: String?) {
    guard let serial = serial.take() else { return }
    unauthenticated.remove(serial)
    if let address, !isWaiting { quota.releaseUnauthenticated(at: address) }
    if let user { descriptors.attribute(to: user) }
    self.user = user
  }

  func release() {
    isReleased = true
    markAuthenticated(as: nil)
    quota.release(attributedTo: address)
    descriptors.giveBack(of: user.take())
  }
}

extension DescriptorBudget {
  /// How many may be in use when a client connects. The last eighth is kept for reaching servers on behalf of those who
  /// are in.
  fileprivate var capacityForClients: Int { capacity / 8 * 7 }
}

/// A worker's connections that have not authenticated yet, in the order of their arrival.
final class UnauthenticatedConnections {
  private var bySerial: [Int: DownstreamConnection] = [:]
  private var oldestSerial = 0
  private var nextSerial = 0

  var count: Int { bySerial.count }
  var members: [DownstreamConnection] { Array(bySerial.values) }
  /// The one to evict. An honest device authenticates within two round trips, so the oldest is least likely to be one.
  var oldest: DownstreamConnection? { bySerial[oldestSerial] }

  /// Returns the number by which to remove the connection.
  func insert(_ connection: DownstreamConnection) -> Int {
    defer { nextSerial += 1 }
    bySerial[nextSerial] = connection
    return nextSerial
  }

  func remove(_ serial: Int) {
    bySerial[serial] = nil
    while oldestSerial < nextSerial, bySerial[oldestSerial] == nil { oldestSerial += 1 }
  }
}
