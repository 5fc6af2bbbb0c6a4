import SallyportTransport
import SallyportWire

/// The connections to one peer, and the tasks that wait their turn for one.
@NetworkActor final class ClientConnectionPool {
  private final class Waiter {
    let changed = LoopCondition()
    var hasLeft = false
    var failure: (any Error)?
  }

  var onClose: (() -> Void)?
  /// Says which connections may be dead, and so get no new stream.
  var isSuspect: ((ServerConnection) -> Bool)?
  private(set) var connections: [ServerConnection] = []

  private let limit: Int
  private var mayMultiplex: Bool
  private var dialCount = 0
  private var queue: ArraySlice<Waiter> = []

  nonisolated init(limit: Int, mayMultiplex: Bool) {
    self.limit = max(1, limit)
    self.mayMultiplex = mayMultiplex
  }

  var isUnused: Bool { connections.isEmpty && dialCount == 0 && queue.isEmpty }

  /// Returns a connection with room for a stream. The caller must open its stream before its next suspension point.
  func connection(dialling dial: @NetworkActor () async throws -> ServerConnection) async throws -> (
    connection: ServerConnection, isNew: Bool
  ) {
    if queue.isEmpty, let available { return (available, false) }
    defer { advance() }
    let waiter = Waiter()
    queue.append(waiter)
    do {
      defer { waiter.hasLeft = true }
      try await waiter.changed.wait {
        waiter.failure != nil || (queue.first === waiter && (available != nil || canDial))
      }
    }
    if let failure = waiter.failure { throw failure }
    if let available { return (available, false) }

    dialCount += 1
    advance()
    defer { dialCount -= 1 }
    do {
      return (try adopt(await dial()), true)
    } catch {
      // The other waiters would each take as long to fail again.
      if mayMultiplex, connections.allSatisfy({ isSuspect?($0) == true }), !Task.isCancelled { failAll(with: error) }
      throw error
    }
  }

  /// Closes all connections once their running streams have ended.
  func retireAll() {
    let retired = connections
    connections = []
    for connection in retired { connection.retire() }
    advance()
  }

  /// The most recent connection with room, so that the surplus from a burst times out.
  private var available: ServerConnection? { connections.last { $0.hasRoom && isSuspect?($0) != true } }

  private var canDial: Bool { connections.count + dialCount < limit && !(mayMultiplex && dialCount > 0) }

  private func adopt(_ connection: ServerConnection) throws -> ServerConnection {
    guard connection.hasRoom else {
      connection.retire()
      throw ClientError(.connectionTerminated, "the peer takes no request on a new connection")
    }
    mayMultiplex = connection.isMultiplexed
    connections.append(connection)
    connection.onChange = { [self, unowned connection] in
      if connection.isClosed { connections.removeAll { $0 === connection } }
      advance()
    }
    return connection
  }

  private func failAll(with error: any Error) {
    for waiter in queue {
      waiter.failure = error
      waiter.changed.notify()
    }
  }

  private func advance() {
    while queue.first?.hasLeft == true { queue.removeFirst() }
    if queue.isEmpty { queue = [] }
    queue.first?.changed.notify()
    if isUnused { onClose?() }
  }
}

extension ServerConnection {
  /// Starts HTTP on a connection. Throws a `DialFailure` if HTTP/2 does not start.
  @NetworkActor static func startHTTP(over established: EstablishedConnection, toGateway gateway: Endpoint? = nil)
    async throws
    -> ServerConnection
  {
    let ready = Promise<Void>()
    let connection = ServerConnection(
      over: established, toGateway: gateway, limits: ConnectAttempt.limits, on: NetworkActor.loop
    ) { failure in
      ready.complete(failure.map { .failure(DialFailure.preface($0)) } ?? .success(()))
    }
    do {
      try await ready.value()
      return connection
    } catch {
      connection.retire()
      throw error
    }
  }
}
