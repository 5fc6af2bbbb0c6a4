import SallyportTransport
import SallyportWire

/// Accepts connections to the admin or the backend endpoints, on the main loop.
final class ServiceListener {
  private static let connectionLimit: Int = 1024

  let listener: Listener
  private let service: any Service.Type
  private var connections: SlotTable<ServiceConnection> = SlotTable()
  private var onEmpty: (() -> Void)?

  init(_ listener: Listener, for service: any Service.Type) {
    self.listener = listener
    self.service = service
  }

  func start(for gateway: Gateway) {
    listener.start { [self] accepted in
      guard let socket = try? accepted.get() else { return }
      guard connections.count < Self.connectionLimit else { return socket.close() }
      let connection = ServiceConnection(to: service, from: socket.remoteAddress.address, in: gateway)
      let slot = connections.insert(connection)
      socket.onRelease = { self.released(slot) }
      connection.start(on: socket)
    }
    let scheme = service.tls(in: gateway.deployment) == nil ? "http" : "https"
    gateway.shared.diagnostics.say("\(service.name) endpoints at \(scheme)://\(listener.address)")
  }

  /// Sends its clients on to the process that has taken over.
  func close() {
    listener.close()
    for connection in connections.members { connection.drain() }
  }

  func whenEmpty(_ completion: @escaping () -> Void) {
    if connections.isEmpty { completion() } else { onEmpty = completion }
  }

  private func released(_ slot: Int) {
    connections.remove(at: slot)
    if connections.isEmpty { onEmpty.take()?() }
  }
}
