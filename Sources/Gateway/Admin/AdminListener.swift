import SallyportTransport
import SallyportWire

/// Accepts connections to the admin endpoints, on the main loop.
final class AdminListener {
  private static let connectionLimit: Int = 256

  private let listener: Listener
  private var connections: SlotTable<AdminConnection> = SlotTable()
  private var onEmpty: (() -> Void)?

  init(_ listener: Listener) {
    self.listener = listener
  }

  func start(for gateway: Gateway) {
    listener.start { [self] accepted in
      guard let socket = try? accepted.get() else { return }
      guard connections.count < Self.connectionLimit else { return socket.close() }
      let connection = AdminConnection(for: gateway)
      let slot = connections.insert(connection)
      socket.onRelease = { self.released(slot) }
      connection.start(on: socket)
    }
    let scheme = gateway.deployment.adminTLS == nil ? "http" : "https"
    gateway.shared.diagnostics.say("admin endpoints at \(scheme)://\(listener.address)")
  }

  /// Sends scrapers and consoles on to the process that has taken over.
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
