import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A task that was permitted, from its first attempt to its record. However it goes, it leaves through `end`, once.
class Transaction: AlarmOwner {
  final let worker: Worker
  final let permit: Permit
  final let device: any IncomingStream
  final let upload: Pipe
  final private(set) var download: Pipe?
  final let record: Record
  /// Nil until the first attempt that takes no shortcut.
  @exclusivity(unchecked) final var itinerary: Itinerary?
  /// Of the present attempt.
  @exclusivity(unchecked) final var metrics: TransactionMetrics
  final private(set) var hasResponded: Bool = false
  final private(set) var countsAsTunnel: Bool = false

  private var pendingAttempt: Attempt?
  @exclusivity(unchecked) private var alarm: Alarm = Alarm()
  /// Its place among the worker's live transactions, until it ends.
  private var slot: Int?

  init(_ permit: consuming Permit, device: any IncomingStream, record: Record, on worker: Worker) {
    self.worker = worker
    self.permit = permit
    self.device = device
    metrics = TransactionMetrics(fetchStartDate: record.task.start)
    self.record = record
    upload = Pipe(from: device)
  }

  // MARK: For the kinds of transaction to refine

  var need: Attempt.Need { .link }

  var route: Route { worker.deployment.routes.tunnel(for: permit) }

  func found(_ shortcut: Destination.Shortcut) {}

  func connected(through server: any Stream) {
    itinerary?.arrived()
    let download = Pipe(from: server)
    self.download = download
    download.start(for: self)
    download.connect(to: device)
    if metrics.resourceFetchType == .unknown { metrics.resourceFetchType = .networkLoad }
    metrics.requestStartDate = .now
  }

  func connected(to server: any OutgoingStream, isReused: Bool) {
    metrics.connection = server.connectionDetails
    if isReused { metrics.markReused() }
    connected(through: server)
  }

  func pipe(_ pipe: Pipe, received bytes: Bytes) {
    pipe.forward(bytes)
    setAlarm(after: worker.timeouts.idle)
  }

  func pipe(_ pipe: Pipe, endedWith trailers: Fields?) {
    pipe.finish(trailers: trailers)
    if upload.isFinished, download?.isFinished == true { end(Ending(.ok)) }
  }

  /// Once the server has said all that it had to say, either side may leave as it likes.
  func pipe(_ pipe: Pipe, failedWith failure: StreamFailure) {
    if download?.isFinished == true { return end(Ending(.ok)) }
    end(pipe === upload ? Ending(ofDevice: failure) : Ending(ofServer: failure, hasResponded: hasResponded))
  }

  func alarmRang() {
    end(Ending(.idleTimeout))
  }

  func newThrottle() -> Throttle? {
    worker.shared.allowances.limitsBandwidth ? Throttle(for: permit.identity, on: worker) : nil
  }

  /// The last word on an attempt's metrics, before they join the record.
  func completeMetrics() {
    metrics.isProxyConnection = permit.rule.parent != nil
    metrics.counts.requestBodyBytesBeforeEncoding = upload.byteCount
    metrics.counts.responseBodyBytesAfterDecoding = download?.byteCount ?? 0
  }

  func closeDevice(with ending: Ending) {
    if hasResponded { device.close() } else { metrics.status = Refusal(ending).send(on: device, for: record.task) }
  }

  // MARK: Steps that they share

  final func begin() {
    slot = worker.transactions.insert(self)
    upload.start(for: self)
  }

  /// Counts against the identity's tunnels, or ends the transaction if it has too many.
  final func claimTunnel() -> Bool {
    countsAsTunnel = worker.shared.allowances.openTunnel(for: permit.identity)
    if !countsAsTunnel { end(Ending(.rateLimited, cause: "too many open tunnels")) }
    return countsAsTunnel
  }

  final func newItinerary(along route: Route) -> Itinerary {
    Itinerary(route, under: permit.rule, health: worker.memberHealth)
  }

  final func attempt() {
    upload.connect(to: nil)
    let itinerary = itinerary ?? newItinerary(along: route)
    let attempt = Attempt(need, along: itinerary, for: self)
    self.itinerary = itinerary
    pendingAttempt = attempt
    attempt.start()
  }

  final func attemptAgain() {
    closeAttempt()
    metrics = TransactionMetrics(fetchStartDate: .now)
    attempt()
  }

  final func attemptFailed(_ ending: Ending) {
    do {
      try itinerary?.recover(from: ending)
      attemptAgain()
    } catch {
      end(error)
    }
  }

  final func opposite(of pipe: Pipe) -> Pipe? {
    pipe === upload ? download : upload
  }

  final func setAlarm(after interval: Interval) {
    if slot != nil { alarm.set(after: interval, for: self, on: worker.loop) }
  }

  final func respond(_ head: ResponseHead) {
    hasResponded = true
    metrics.status = head.status
    device.respond(head)
  }

  final func end(_ ending: Ending) {
    guard let slot = slot.take() else { return }
    worker.transactions.remove(at: slot)
    if countsAsTunnel { worker.shared.allowances.closeTunnel(of: permit.identity) }
    upload.stop()
    closeDevice(with: ending)
    closeAttempt()
    worker.recorder.finish(record, ending)
  }

  private func closeAttempt() {
    alarm.cancel(on: worker.loop)
    pendingAttempt.take()?.conclude()
    completeMetrics()
    record.task.transactionMetrics.append(metrics)
    download?.stop()
    download.take()?.source.close()
  }
}
