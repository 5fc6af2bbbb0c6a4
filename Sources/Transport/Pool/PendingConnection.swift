import SallyportMetrics
import SallyportWire

/// One request's wait for a connection: a new one of its own, or one that another request is making.
package final class PendingConnection {
  package typealias Completion = (Result<any OutgoingStream, DialFailure>) -> Void

  /// The request's own dial. It is nil while the request is queued, and if the request got another's connection.
  package private(set) var dial: Dial?
  let addresses: [SocketAddress]
  let claim: ConnectionClaim
  /// Its place in its entry's queue.
  var place: FairQueue<String, PendingConnection>.Place?

  private let entry: PoolEntry
  private let offer: TLSClientProfile.VersionOffer
  /// The wait for the right to dial, which only the request at the head of its queue has.
  private var leaseRequest: LeaseRequest?
  private var awaitingSettings: HTTP2OutgoingConnection?
  private var completion: Completion?

  init(in entry: PoolEntry, at addresses: [SocketAddress], offer: TLSClientProfile.VersionOffer, claim: ConnectionClaim)
  {
    self.claim = claim
    self.entry = entry
    self.addresses = addresses
    self.offer = offer
  }

  var isWaitingForLease: Bool { leaseRequest != nil }

  /// Starts waiting. A failure may be reported before this returns.
  package func start(completion: @escaping Completion) {
    self.completion = completion
    entry.admit(self)
  }

  package func cancel() {
    guard completion.take() != nil else { return }
    leaseRequest.take()?.cancel()
    guard let dial else { return entry.withdraw(self) }
    dial.cancel()
    awaitingSettings?.onReady = nil
    awaitingSettings.take()?.retire()
    entry.dialEnded(failed: false)
  }

  func useSharedConnection(_ stream: any OutgoingStream) {
    leaseRequest.take()?.cancel()
    completion.take()?(.success(stream))
  }

  /// Asks for the right to dial. The request stays in the queue meanwhile, and takes a connection that comes free.
  func requestLease() {
    let request = LeaseRequest(claim, in: entry.pool)
    leaseRequest = request
    request.start { [self] result in
      leaseRequest = nil
      entry.dequeue(self)
      switch result {
      case .success(let lease): startDial(under: lease)
      case .failure(let failure): completion.take()?(.failure(failure))
      }
      entry.resumeQueue()
    }
  }

  private func startDial(under lease: ConnectionLease) {
    entry.dialBegan()
    let dial = Dial(entry.route, at: addresses, offer: offer, limits: entry.pool.limits, on: entry.pool.loop)
    self.dial = dial
    dial.start(under: lease) { result in
      switch result {
      case .success(let established): self.startHTTP(over: established)
      case .failure(let failure): self.complete(.failure(failure))
      }
    }
  }

  private func startHTTP(over established: consuming EstablishedConnection) {
    let limits = entry.pool.limits
    let loop = entry.pool.loop
    established.details.networkProtocolName =
      established.details.networkProtocolName ?? (entry.route.mayMultiplex ? .h2c : .http1)
    guard established.details.networkProtocolName != .http1 else {
      let parent = entry.route.tunnelsThroughParent ? nil : entry.route.parent
      return complete(.success(HTTP1OutgoingConnection(over: established, to: parent, limits: limits, on: loop)))
    }
    let connection = HTTP2OutgoingConnection(
      over: established, acceptsPushes: entry.route.acceptsPushes, limits: limits, on: loop)
    awaitingSettings = connection
    connection.onReady = { failure in
      self.awaitingSettings = nil
      self.complete(failure.map { .failure(.preface($0)) } ?? .success(connection))
    }
  }

  private func complete(_ result: Result<any OutgoingConnection, DialFailure>) {
    let connection = try? result.get()
    if let connection { entry.add(connection) }
    completion.take()?(result.map { $0.openStream() })
    entry.dialEnded(failed: connection == nil)
  }
}
