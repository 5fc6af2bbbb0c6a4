import SallyportCrypto
import SallyportTransport

/// One running app's place at the broker. It takes connections until it is released.
package final class BrokerListener {
  /// The most connections that are served at once. Each has a thread, and memory for one message or one piece of a file.
  package static let connectionLimit = 64
  /// How long a caller has for each message, until the app sets another time.
  private static let timeout = Duration.seconds(10)

  /// The random name of the socket.
  package let instance = randomText(count: 16)
  private let folder: BrokerFolder
  private let socket: UnixSocket
  private var roles: Set<Broker.Role> = []

  /// Starts to listen. `serve` is called for each connection from this user, which is closed when it returns.
  package init(at broker: Broker, serve: @escaping @Sendable (BrokerConnection) async -> Void) throws(BrokerError) {
    folder = try BrokerFolder(at: broker.directory)
    folder.removeLeftovers()
    do { socket = try folder.listen(as: instance) } catch { throw Self.failure(in: broker.directory, error) }
    do { try startThread { [socket] in Self.accept(on: socket, serve: serve) } } catch {
      throw Self.failure(in: broker.directory, error)
    }
  }

  deinit {
    for role in roles { folder.remove(instance + role.fileSuffix) }
    folder.remove(instance)
    socket.shutDown()
  }

  /// Whether other apps can no longer find it, because the broker's folder has been deleted.
  package var isOrphaned: Bool { folder.isRemoved }

  /// Lets other apps find this one in these roles, and in no others.
  package func publish(_ wanted: Set<Broker.Role>) throws(BrokerError) {
    for role in wanted.subtracting(roles) {
      do { try folder.addEmptyFile(instance + role.fileSuffix) } catch { throw Self.failure(in: folder.path, error) }
      roles.insert(role)
    }
    for role in roles.subtracting(wanted) { folder.remove(instance + role.fileSuffix) }
    roles = wanted
  }

  private static func accept(on listening: UnixSocket, serve: @escaping @Sendable (BrokerConnection) async -> Void) {
    let openCount = Locked(0)
    while let socket = listening.accept() {
      guard let connection = try? BrokerConnection(socket, timeout: timeout) else { continue }
      guard openCount.withLock({ $0 < connectionLimit }) else {
        // A new socket has room for this, so it doesn't block.
        try? connection.write(BrokerReply<Acknowledgement>.refusal(BrokerRefusal(.busy)))
        continue
      }
      openCount.withLock { $0 += 1 }
      Task {
        await serve(connection)
        openCount.withLock { $0 -= 1 }
        connection.close()
      }
    }
  }

  private static func failure(in directory: String, _ error: SystemError) -> BrokerError {
    .unusable("cannot listen in the broker's folder \(directory): \(error)")
  }
}
