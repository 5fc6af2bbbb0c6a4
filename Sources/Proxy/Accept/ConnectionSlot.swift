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
  private let unauthenticated: UnauthenticatedConnections
  /// The client's address, once the connection counts against it.
  private var address: IPAddress?
  /// The connection's number among the unauthenticated connections, until it authenticates.
  private var serial: Int?

  /// Takes a place, evicting the oldest unauthenticated connection if there are too many of those.
  init(
    for connection: DownstreamConnection, among unauthenticated: UnauthenticatedConnections, limits: Limits,
    shared: SharedState
  ) throws(ConnectionQuota.Limit) {
    quota = shared.connectionQuota
    self.unauthenticated = unauthenticated

    // The last eighth of the descriptors is kept for reaching servers on behalf of those who are in.
    let descriptors = shared.descriptorLimit() / 8 * 7
    let capacity = min(limits.connections, descriptors)
    let workersShare = min(limits.unauthenticated, capacity / 2) / shared.workerCount
    if unauthenticated.count >= max(workersShare, Self.minimumUnauthenticated) {
      unauthenticated.oldest?.abort(for: .unauthenticated)
    }
    guard quota.admit(upTo: capacity) else { throw capacity == descriptors ? .descriptors : .total }
    serial = unauthenticated.insert(connection)
  }

  /// Counts the connection against its client's address.
  func attribute(to address: IPAddress, within limits: Limits) throws(ConnectionQuota.Limit) {
    if let limit = quota.attribute(to: address, within: limits) { throw limit }
    self.address = address
  }

  func markAuthenticated() {
    guard let serial = serial.take() else { return }
    unauthenticated.remove(serial)
    if let address { quota.releaseUnauthenticated(at: address) }
  }

  func release() {
    markAuthenticated()
    quota.release(attributedTo: address)
  }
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
