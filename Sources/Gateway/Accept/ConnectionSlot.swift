import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A connection's place within the limits. It lasts as long as the descriptor, which may linger after the last request.
final class ConnectionSlot {
  /// With fewer, a few devices that connect together would push each other out.
  private static let leastStrangersOnAWorker = 16

  private let worker: Worker
  private var address: IPAddress?
  /// Its number among the worker's strangers, until it authenticates.
  private var serial: Int?

  init(for connection: DownstreamConnection, on worker: Worker) throws(ConnectionQuota.Limit) {
    self.worker = worker
    // The last eighth of the descriptors is kept for reaching servers on behalf of those who are in.
    let limits = worker.limits
    let descriptors = GatewayProcess.descriptorLimit / 8 * 7
    let room = min(limits.connections, descriptors)
    let strangers = min(limits.unauthenticated, room / 2) / worker.shared.workerCount
    worker.unauthenticated.oldest(ifMoreThan: max(strangers, Self.leastStrangersOnAWorker) - 1)?.cutOff(
      for: .unauthenticated)
    guard worker.shared.connectionQuota.admit(upTo: room) else { throw room == descriptors ? .descriptors : .total }
    serial = worker.unauthenticated.add(connection)
  }

  func attribute(to address: IPAddress) throws(ConnectionQuota.Limit) {
    if let limit = worker.shared.connectionQuota.attribute(to: address, within: worker.limits) { throw limit }
    self.address = address
  }

  func markAuthenticated() {
    guard let serial = serial.take() else { return }
    worker.unauthenticated.remove(serial)
    if let address { worker.shared.connectionQuota.releaseUnauthenticated(at: address) }
  }

  func release() {
    markAuthenticated()
    worker.shared.connectionQuota.release(attributedTo: address)
  }
}
