import SallyportProxy
package import SallyportTransport
import SallyportWire

/// Accepts connections to the admin or the backend endpoints, on the main loop.
package final class ServiceListener {
  private static let connectionLimit = 1024
  private static let connectionsPerAddressLimit = 256

  package let listener: Listener
  /// Whether its connections may use the descriptors that traffic must leave free, as only an operator's may.
  private let usesReserve: Bool
  private let service: any Service.Type
  private var connections = SlotTable<ServiceConnection>()
  private var countsByAddress: [IPAddress: Int] = [:]
  private var onEmpty: (() -> Void)?

  package enum Role {
    case admin, backend
  }

  package init(_ listener: Listener, role: Role) {
    self.listener = listener
    usesReserve = role == .admin
    service =
      switch role {
      case .admin: AdminRoute.self
      case .backend: Backend.self
      }
  }

  package func start(for gateway: any RunningGateway) {
    let descriptors = usesReserve ? nil : gateway.shared.connectionGovernor.descriptors
    listener.start { [self] accepted in
      guard let socket = try? accepted.get() else { return }
      let address = socket.remoteAddress.address
      let holder = "the backend's client at \(address)"
      guard service.accepts(address, under: gateway.snapshot), connections.count < Self.connectionLimit,
        countsByAddress[address, default: 0] < Self.connectionsPerAddressLimit,
        descriptors == nil || (try? descriptors?.take(for: holder)) != nil
      else {
        gateway.shared.diagnostics.logRateLimited("the \(service.name) listener refused a connection from \(address)")
        return socket.close()
      }
      let connection = ServiceConnection(to: service, from: address, in: gateway)
      let slot = connections.insert(connection)
      countsByAddress[address, default: 0] += 1
      socket.onRelease = {
        descriptors?.giveBack(of: holder)
        self.released(slot, of: address)
      }
      connection.start(on: socket)
    }
    let scheme = service.tls(in: gateway.serviceTLS) == nil ? "http" : "https"
    gateway.shared.diagnostics.log("\(service.name) endpoints at \(scheme)://\(listener.address)")
  }

  /// Stops accepting and drains the connections, so that clients move to the process that has taken over.
  package func close() {
    listener.close()
    for connection in connections.members { connection.drain() }
  }

  /// Calls `completion` once no connection is left.
  package func whenEmpty(_ completion: @escaping () -> Void) {
    if connections.isEmpty { completion() } else { onEmpty = completion }
  }

  private func released(_ slot: Int, of address: IPAddress) {
    countsByAddress.decrement(address)
    connections.remove(at: slot)
    if connections.isEmpty { onEmpty.take()?() }
  }
}
