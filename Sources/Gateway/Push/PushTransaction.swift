import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A response that a server pushes. It is relayed to the device whose request caused it, or else into the store.
final class PushTransaction: Transaction, ResponseDelegate {
  private let server: any OutgoingStream
  private let isRelayed: Bool

  /// Takes a promise, and either starts its transaction or cancels its stream. Both leave a record.
  static func receive(_ promise: consuming RequestHead, on server: any OutgoingStream, causedBy cause: ForwardedRequest)
  {
    let worker = cause.worker
    let store = cause.worker.shared.pushStore
    let record = worker.recorder.newRecord(.push, start: .now)
    record.task.inherit(from: cause.record.task)
    record.tally = cause.permit.destination.tally
    record.task.request.noteMethod(of: promise)
    if promise.target != nil {
      record.task.request.noteURL(of: promise, includingQuery: worker.logsQueries)
    }
    store.count(\.received)
    promise.fields.removeGatewayFields()

    var ending = Termination(.pushCancelled, cause: "the device takes no pushes and the store has no room")
    if let fault = fault(in: promise, from: cause.origin) {
      ending = Termination(.pushRefused, cause: fault)
    } else if let device = cause.device.push(asSeenByDevice(promise, causedBy: cause)) {
      return PushTransaction(from: server, to: device, isRelayed: true, causedBy: cause, record: record).start()
    } else if !cause.usesCallersLogin,
      let writer = PushWriter(for: promise, from: server.connectionDetails, causedBy: cause)
    {
      return PushTransaction(from: server, to: writer, isRelayed: false, causedBy: cause, record: record).start()
    }
    server.close()
    store.count(\.wasted)
    var attempt = TransactionMetrics(fetchStartDate: record.task.start)
    attempt.resourceFetchType = .serverPush
    attempt.isReusedConnection = true
    attempt.connection = server.connectionDetails
    record.task.transactionMetrics.append(attempt)
    worker.recorder.finish(record, ending)
  }

  /// Only the same origin is covered by the decision that let the causing request through.
  private static func fault(in promise: borrowing RequestHead, from origin: Origin) -> String? {
    guard promise.method == .get || promise.method == .head, promise.contentLength ?? 0 == 0, promise.upgrade == nil
    else {
      return "it is not a plain GET or HEAD"
    }
    return promise.scheme == origin.scheme && promise.target == origin.server ? nil : "it is for another origin"
  }

  /// Under `tls: upgrade`, the device knows the server by its `http://` URLs.
  private static func asSeenByDevice(_ promise: RequestHead, causedBy cause: ForwardedRequest) -> RequestHead {
    guard cause.permit.destination.isUpgraded else { return promise }
    var promise = promise
    promise.address(to: Origin(scheme: .http, server: cause.permit.target))
    return promise
  }

  private init(
    from server: any OutgoingStream, to device: any IncomingStream, isRelayed: Bool, causedBy cause: ForwardedRequest,
    record: TaskRecord
  ) {
    self.server = server
    self.isRelayed = isRelayed
    super.init(Permit(like: cause.permit), device: device, record: record, on: cause.worker)
  }

  private func start() {
    begin()
    metrics.resourceFetchType = .serverPush
    server.responseDelegate = self
    connected(to: server, isReused: true)
    metrics.requestEndDate = metrics.requestStartDate
    setTimer(after: worker.timeouts.response)
  }

  func responseBegan() {
    metrics.responseStartDate = .now
  }

  func received(_ head: consuming ResponseHead) {
    guard !head.isInterim else { return }
    guard head.status != 407 else { return end(Termination(.pushRefused, cause: "it asks for proxy credentials")) }
    // A stored head is prepared by the request that takes it.
    if isRelayed { head.prepareForDevice(receivedOver: .h2, sentOver: .h2) }
    respond(head)
    setTimer(after: worker.timeouts.idle)
  }

  override func pipe(_ pipe: Pipe, endedWith trailers: Fields?) {
    var trailers = trailers
    trailers?.removeGatewayFields()
    metrics.responseEndDate = .now
    pipe.finish(trailers: trailers)
    end(Termination(.ok))
  }

  override func pipe(_ pipe: Pipe, failedWith failure: StreamFailure) {
    guard pipe === upload, !isRelayed else { return super.pipe(pipe, failedWith: failure) }
    end(Termination(.pushCancelled, cause: "it was too large, too old or no longer wanted"))
  }

  override func timerFired() {
    end(Termination(hasResponded ? .idleTimeout : .httpResponseTimeout))
  }

  /// What goes into the store crosses the device's link only when a request takes it.
  override func newThrottle() -> Throttle? {
    isRelayed ? super.newThrottle() : nil
  }

  override var verifiedServer: VerifiedServer? { server.verifiedServer }
  override var verifiedParent: VerifiedServer? { server.verifiedParent }

  override func completeMetrics() {
    metrics.counts = server.wireCounts
    super.completeMetrics()
  }

  /// A push that fails is cancelled, never answered with a refusal that the device might take for the resource.
  override func closeDevice(with ending: Termination) {
    device.close()
    if isRelayed { worker.shared.pushStore.count(ending.outcome == .ok ? \.relayed : \.wasted) }
  }
}
