import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A task that was permitted, from its first attempt to its record. However it goes, it leaves through `end`, once.
class Transaction: TimerDelegate {
  final let worker: Worker
  /// Replaced when the configuration is.
  @exclusivity(unchecked) final private(set) var permit: Permit
  final let device: any IncomingStream
  final let upload: Pipe
  final private(set) var download: Pipe?
  final let record: TaskRecord
  /// Nil until the first attempt that takes no shortcut.
  @exclusivity(unchecked) final var itinerary: FailoverPlan?
  /// Of the present attempt.
  @exclusivity(unchecked) final var metrics: TransactionMetrics
  final private(set) var hasResponded = false
  final private(set) var countsAsTunnel = false

  private var pendingAttempt: Attempt?
  @exclusivity(unchecked) private var timer = Timer()
  /// Its place among the worker's live transactions, until it ends.
  private var slot: Int?

  init(_ permit: consuming Permit, device: any IncomingStream, record: TaskRecord, on worker: Worker) {
    self.worker = worker
    self.permit = permit
    self.device = device
    metrics = TransactionMetrics(fetchStartDate: record.task.start)
    self.record = record
    upload = Pipe(from: device)
  }

  // MARK: For the kinds of transaction to refine

  var need: Attempt.Need { .link }

  var route: Route { worker.snapshot.routes.tunnel(for: permit) }

  var verifiedServer: VerifiedServer? { nil }
  var verifiedParent: VerifiedServer? { nil }
  /// The ending for when all has been passed on.
  var successfulEnding: Termination { Termination(.ok) }

  /// Throws if what has passed so far would not pass with this permit.
  func carryOver(to renewed: borrowing Permit) throws(Termination) {}

  /// Gets what an attempt needs, and then calls `startAttempt` or `end`.
  func prepareAttempt() {
    startAttempt()
  }

  /// Lets go of what `prepareAttempt` got, or still waits for.
  func dropPreparation() {}

  func found(_ shortcut: Destination.Shortcut) {}

  func connected(over link: EstablishedConnection) {
    connected(through: link.stream)
  }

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
    if let version = metrics.connection?.tlsVersion { history?.note(version, at: record.task.start) }
    if isReused { metrics.markReused() }
    connected(through: server)
  }

  func pipe(_ pipe: Pipe, received bytes: Bytes) {
    pipe.forward(bytes)
    setTimer(after: worker.timeouts.idle)
  }

  func pipe(_ pipe: Pipe, endedWith trailers: Fields?) {
    pipe.finish(trailers: trailers)
    if upload.isFinished, download?.isFinished == true { end(successfulEnding) }
  }

  /// Once the server has said all that it had to say, either side may leave as it likes.
  func pipe(_ pipe: Pipe, failedWith failure: StreamFailure) {
    if download?.isFinished == true { return end(successfulEnding) }
    end(pipe === upload ? Termination(ofDevice: failure) : Termination(ofServer: failure, hasResponded: hasResponded))
  }

  func timerFired() {
    end(Termination(.idleTimeout))
  }

  func newThrottle() -> Throttle? {
    worker.limits.bandwidthPerIdentity != nil ? Throttle(for: permit.identity, on: worker) : nil
  }

  /// The last word on an attempt's metrics, before they join the record.
  func completeMetrics() {
    metrics.counts.requestBodyBytesBeforeEncoding = upload.byteCount
    metrics.counts.responseBodyBytesAfterDecoding = download?.byteCount ?? 0
  }

  func closeDevice(with ending: Termination) {
    if hasResponded { device.close() } else { metrics.status = Refusal(ending).send(on: device, for: record.task) }
  }

  func report(_ ending: Termination) {
    worker.recorder.finish(record, ending)
  }

  // MARK: Steps that they share

  final func begin() {
    slot = worker.transactions.insert(self)
    metrics.isProxyConnection = permit.rule.parent != nil
    upload.start(for: self)
  }

  /// Counts against the identity's tunnels, or ends the transaction if it has too many.
  final func claimTunnel() -> Bool {
    countsAsTunnel = worker.shared.userQuotas.openTunnel(for: permit.identity, upTo: worker.limits.tunnelsPerIdentity)
    if !countsAsTunnel { end(Termination(.rateLimited, cause: "too many open tunnels")) }
    return countsAsTunnel
  }

  final func newItinerary(along route: Route) -> FailoverPlan {
    FailoverPlan(route, under: permit.rule, health: worker.memberHealth)
  }

  final func attempt() {
    upload.connect(to: nil)
    prepareAttempt()
  }

  final func startAttempt() {
    let itinerary = itinerary ?? newItinerary(along: route)
    let attempt = Attempt(need, along: itinerary, for: self)
    self.itinerary = itinerary
    pendingAttempt = attempt
    attempt.start()
  }

  final func attemptAgain() {
    closeAttempt()
    metrics = TransactionMetrics(fetchStartDate: .now)
    metrics.isProxyConnection = permit.rule.parent != nil
    attempt()
  }

  final func attemptFailed(_ ending: Termination) {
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

  final func setTimer(after interval: Interval) {
    if slot != nil { timer.set(after: interval, for: self, on: worker.loop) }
  }

  final func respond(_ head: ResponseHead) {
    hasResponded = true
    metrics.status = head.status
    history?.noteAnswer(at: metrics.responseStartDate ?? .now)
    device.respond(head)
  }

  final func end(_ ending: Termination) {
    guard let slot = slot.take() else { return }
    worker.transactions.remove(at: slot)
    if countsAsTunnel { worker.shared.userQuotas.closeTunnel(of: permit.identity) }
    if ending.outcome.isServerFailure { history?.note(ending) }
    upload.stop()
    closeDevice(with: ending)
    closeAttempt()
    report(ending)
  }

  /// Holds the transaction against the present configuration and time, and ends it if it has lost its right.
  final func reauthorize() {
    guard slot != nil else { return }
    do {
      let destination = worker.destinations.successor(of: permit.destination)
      var renewed = try Permit(for: worker.renewed(permit.identity), to: destination, noting: record)
      try renewed.checkPlaintext(under: worker.snapshot.configuration.accessList)
      try carryOver(to: renewed)
      permit = renewed
      itinerary = itinerary.map { FailoverPlan(route, under: permit.rule, health: worker.memberHealth, replacing: $0) }
      // What was being looked up or dialled followed the old rules.
      guard download != nil, let connection = metrics.connection else { return attemptAgain() }
      try worker.snapshot.judge(
        connection, server: verifiedServer, parent: verifiedParent, along: itinerary?.route ?? route,
        under: permit.rule,
        leadsToParent: metrics.isProxyConnection)
    } catch {
      end(Termination(revokedFor: error))
    }
  }

  /// Nil for a probe, whose versions and failures are of its own making.
  final var history: ServerHistory? {
    record.task.isProbe ? nil : worker.servers.history(of: permit.destination)
  }

  private func closeAttempt() {
    timer.cancel(on: worker.loop)
    dropPreparation()
    pendingAttempt.take()?.conclude()
    completeMetrics()
    record.task.transactionMetrics.append(metrics)
    download?.stop()
    download.take()?.source.close()
  }
}
