import SallyportWire

/// What a dial asks for: who wants a connection to which server.
package struct ConnectionClaim: Sendable {
  let user: String
  let server: Endpoint
  let maxConnections: Int?
  let isTunnel: Bool
  /// The number of addresses, since a dial may have a socket open for each at once.
  let socketCount: Int
  let since: Instant = .now

  package init(by user: String, along route: Route, addressCount: Int, maxConnections: Int?, isTunnel: Bool) {
    self.isTunnel = isTunnel
    self.user = user
    self.maxConnections = maxConnections
    server = route.countedServer
    socketCount = addressCount
  }
}

/// The right to one connection to a server: a place within the server's limit, and a descriptor.
///
/// It counts against the user who dialled for as long as the socket is open, so that reusing a connection takes no
/// lock.
package final class ConnectionLease {
  private let claim: ConnectionClaim
  private let governor: ConnectionGovernor
  private var descriptorCount: Int
  private var isOpen = false

  fileprivate init(_ claim: ConnectionClaim, from governor: ConnectionGovernor) throws(DescriptorBudget.Refusal) {
    try governor.descriptors.take(claim.socketCount, for: claim.user, at: claim.server)
    self.claim = claim
    self.governor = governor
    descriptorCount = claim.socketCount
  }

  /// Passes the lease to the socket that has connected, which gives it back when it closes.
  func attach(to socket: Socket) {
    noteOpen()
    socket.onRelease = release
  }

  /// Takes note that one socket has been opened, and gives back the descriptors that were taken for other attempts.
  func noteOpen() {
    isOpen = true
    governor.servers.noteOpen(claim)
    if descriptorCount > 1 { governor.descriptors.giveBack(descriptorCount - 1, of: claim.user, at: claim.server) }
    descriptorCount = 1
  }

  /// Gives the lease back. It must be called once, unless a socket has the lease.
  func release() {
    governor.descriptors.giveBack(descriptorCount, of: claim.user, at: claim.server)
    governor.servers.release(claim, wasOpen: isOpen)
  }
}

/// The wait for a `ConnectionLease`. Apart from `turnHasCome`, it is used on its pool's loop.
///
/// It waits for its turn at a server that is full. It does not wait for a descriptor, beyond the moment that idle
/// connections take to give way.
package final class LeaseRequest: @unchecked Sendable {
  package typealias Completion = (Result<ConnectionLease, DialFailure>) -> Void

  let claim: ConnectionClaim
  // Which of its server's queues it is in, and where. `ServerUse` uses these under its lock.
  var isOverShare = false
  var place: FairQueue<String, LeaseRequest>.Place?
  private let loop: EventLoop
  private let governor: ConnectionGovernor
  private var pool: ConnectionPool?
  private var completion: Completion?

  package init(_ claim: ConnectionClaim, in pool: ConnectionPool) {
    self.claim = claim
    self.pool = pool
    loop = pool.loop
    governor = pool.governor
  }

  /// Starts waiting. The result may be reported before this returns.
  package func start(completion: @escaping Completion) {
    self.completion = completion
    guard !governor.servers.admit(self) else { return takeDescriptors() }
    governor.closeIdleConnections(to: claim.server)
  }

  package func cancel() {
    pool = nil
    if completion.take() != nil { governor.servers.withdraw(self) }
  }

  /// Called on any thread, once the request has been counted among its server's connections.
  func turnHasCome() {
    loop.post { self.takeDescriptors() }
  }

  /// Completes the request, or gives up its place at the server.
  private func takeDescriptors() {
    guard completion != nil else { return governor.servers.release(claim, wasOpen: false) }
    let pool = pool.take()
    do {
      let lease = try ConnectionLease(claim, from: governor)
      completion.take()?(.success(lease))
    } catch {
      if let pool, governor.canReclaimDescriptors { return pool.reclaimDescriptors { self.takeDescriptors() } }
      governor.servers.release(claim, wasOpen: false)
      governor.countRefusedDial(error)
      completion.take()?(.failure(.overLimit(error)))
    }
  }
}
