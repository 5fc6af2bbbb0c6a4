import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A response that a server pushes. It is relayed to the device whose request caused it, or else into the push store.
final class PushTransaction: Transaction, LiveTask, PipeDelegate, ResponseDelegate, TimerDelegate {
  private let promise: RequestHead
  private let server: any OutgoingStream
  /// Whether it goes to the device, and not into the store.
  private let isRelayed: Bool

  /// Takes a promise, and either starts its transaction or cancels its stream. Both leave a record.
  static func receive(_ promise: consuming RequestHead, on server: any OutgoingStream, causedBy cause: ForwardedRequest)
  {
    let worker = cause.worker
    let record = worker.recorder.newRecord(.push, start: .now)
    record.task.inherit(from: cause.record.task)
    record.counter = cause.permit.destination.counter
    record.task.request.recordMethod(of: promise)
    if promise.target != nil { record.task.request.recordURL(of: promise, includingQuery: worker.logsQueries) }
    worker.shared.pushStore.count(\.received)
    promise.fields.removeGatewayHeaders()

    if let problem = problem(with: promise, under: cause.permit) {
      cancel(server, record: record, with: Termination(.pushRefused, cause: problem), on: worker)
    } else if let device = cause.downstream.push(asSeenByDevice(promise, causedBy: cause)) {
      PushTransaction(promise, from: server, to: device, isRelayed: true, causedBy: cause, record: record).start()
    } else if let writer = storeWriter(for: promise, from: server, causedBy: cause) {
      PushTransaction(promise, from: server, to: writer, isRelayed: false, causedBy: cause, record: record).start()
    } else {
      let termination = Termination(.pushCancelled, cause: "the device takes no pushes and the store has no room")
      cancel(server, record: record, with: termination, on: worker)
    }
  }

  /// Returns why a promise is refused, or nil. The permit of the causing request covers only the same origin, and
  /// there the paths that its identity may ask for.
  private static func problem(with promise: borrowing RequestHead, under permit: borrowing Permit) -> String? {
    guard promise.method == .get || promise.method == .head, promise.contentLength ?? 0 == 0, promise.kind == .forward
    else {
      return "it is not a plain GET or HEAD"
    }
    guard promise.scheme == permit.origin.scheme, promise.target == permit.origin.server else {
      return "it is for another origin"
    }
    return permit.destination.decide(promise, for: permit.identity).denial?.cause
  }

  /// Returns the promise with the origin that the client uses. Under `tls: upgrade`, a device knows the server by its
  /// `http://` URLs, and a visitor knows it by the gateway's port.
  private static func asSeenByDevice(_ promise: RequestHead, causedBy cause: ForwardedRequest) -> RequestHead {
    guard cause.permit.destination.target.changesScheme || cause.alias != nil else { return promise }
    var promise = promise
    promise.setOrigin(to: cause.alias?.client ?? Origin(scheme: .http, server: cause.permit.target))
    return promise
  }

  private static func storeWriter(
    for promise: borrowing RequestHead, from server: any OutgoingStream, causedBy cause: ForwardedRequest
  ) -> PushWriter? {
    guard !cause.usesClientsLogin else { return nil }
    return PushWriter(
      key: PushKey(for: promise, credentialsOf: cause.request, with: cause.permit), promise: promise.fields,
      connection: server.connectionDetails, lifetime: cause.worker.timeouts.push, in: cause.worker.shared.pushStore,
      on: cause.worker.loop)
  }

  private static func cancel(
    _ server: any OutgoingStream, record: TaskRecord, with termination: Termination, on worker: Worker
  ) {
    server.close()
    worker.shared.pushStore.count(\.wasted)
    var attempt = TransactionMetrics(fetchStartDate: record.task.start)
    attempt.resourceFetchType = .serverPush
    attempt.isReusedConnection = true
    attempt.connection = server.connectionDetails
    record.task.transactionMetrics.append(attempt)
    worker.recorder.finish(record, termination)
  }

  private init(
    _ promise: RequestHead, from server: any OutgoingStream, to downstream: any IncomingStream, isRelayed: Bool,
    causedBy cause: ForwardedRequest, record: TaskRecord
  ) {
    self.promise = promise
    self.server = server
    self.isRelayed = isRelayed
    super.init(
      Permit(copying: cause.permit), downstream: downstream, record: record, alias: cause.alias, on: cause.worker)
  }

  private func start() {
    // What goes into the store crosses the device's link only when a request takes it.
    begin(as: self, isThrottled: isRelayed)
    metrics.resourceFetchType = .serverPush
    server.responseDelegate = self
    attach(UpstreamExchange(stream: server, isReused: true), for: self)
    metrics.requestEndDate = metrics.requestStartDate
    setTimer(after: worker.timeouts.response, for: self)
  }

  /// A push that fails is cancelled, and never answered with a refusal that the device might take for the resource.
  func end(_ termination: Termination) {
    guard isLive else { return }
    metrics.counts = server.wireCounts
    if isRelayed { worker.shared.pushStore.count(termination.outcome == .ok ? \.relayed : \.wasted) }
    finish(termination, refusingWith: nil)
  }

  func reauthorize() {
    guard isLive else { return }
    do {
      permit = try worker.renew(permit, for: promise, noting: record)
      let route = worker.upstreams.routes.request(to: permit.origin, under: permit.rule, switchesProtocols: false)
      try checkConnection(along: route, server: server.verifiedServer, parent: server.verifiedParent)
    } catch {
      end(Termination(revokedFor: error))
    }
  }

  func responseBegan() {
    metrics.responseStartDate = .now
  }

  func received(_ head: consuming ResponseHead) {
    guard !head.isInterim else { return }
    guard head.status != 407 else { return end(Termination(.pushRefused, cause: "it asks for proxy credentials")) }
    // A stored head is prepared by the request that takes it.
    if isRelayed {
      head.prepareForClient(receivedOver: .h2, sentOver: .h2)
      adaptToClientsOrigin(&head)
    }
    respond(head)
    setTimer(after: worker.timeouts.idle, for: self)
  }

  func pipe(_ pipe: Pipe, received bytes: Bytes) {
    pipe.forward(bytes)
    setTimer(after: worker.timeouts.idle, for: self)
  }

  func pipe(_ pipe: Pipe, endedWith trailers: Fields?) {
    var trailers = trailers
    trailers?.removeGatewayHeaders()
    metrics.responseEndDate = .now
    pipe.finish(trailers: trailers)
    end(Termination(.ok))
  }

  func pipe(_ pipe: Pipe, failedWith failure: StreamFailure) {
    guard pipe === upload, !isRelayed else { return end(termination(for: failure, of: pipe)) }
    end(Termination(.pushCancelled, cause: "it was too large, too old or no longer wanted"))
  }

  func timerFired() {
    end(Termination(hasResponded ? .idleTimeout : .httpResponseTimeout))
  }
}
