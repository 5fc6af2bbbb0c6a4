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
  final private(set) var attempt: Attempt?
  @exclusivity(unchecked) final private(set) var record: TaskMetrics
  final private(set) var hasResponded: Bool = false

  @exclusivity(unchecked) private var alarm: Alarm = Alarm()
  /// Its place among the worker's live transactions, until it ends.
  private var slot: Int?

  init(_ permit: Permit, device: any IncomingStream, record: consuming TaskMetrics, on worker: Worker) {
    self.worker = worker
    self.permit = permit
    self.device = device
    self.record = record
    upload = Pipe(from: device)
  }

  // MARK: For the kinds of transaction to refine

  func start() {
    slot = worker.transactions.insert(self)
    upload.start(for: self)
  }

  func connected(through server: any Stream) {
    let download = Pipe(from: server)
    self.download = download
    download.start(for: self)
    download.connect(to: device)
    attempt?.metrics.requestStartDate = .now
  }

  func connected(to server: any OutgoingStream) {
    connected(through: server)
  }

  func attemptFailed(_ ending: Ending) {
    end(ending)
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

  /// The last word on an attempt's metrics, before they join the record.
  func complete(_ metrics: inout TransactionMetrics) {
    metrics.counts.requestBodyBytesBeforeEncoding = upload.byteCount
    metrics.counts.responseBodyBytesAfterDecoding = download?.byteCount ?? 0
  }

  // MARK: Steps that they share

  final var isLive: Bool { slot != nil }

  final func opposite(of pipe: Pipe) -> Pipe? {
    pipe === upload ? download : upload
  }

  final func setAlarm(after interval: Interval) {
    if isLive { alarm.set(after: interval, for: self, on: worker.loop) }
  }

  /// Leaves the last attempt, if there was one, and begins another.
  final func attempt(_ need: Attempt.Need, along route: Route, offer: TLSClientProfile.Offer = .current) {
    let start = attempt == nil ? record.start : .now
    closeAttempt()
    upload.connect(to: nil)
    let next = Attempt(need, along: route, offer: offer, for: self, since: start)
    attempt = next
    next.start()
  }

  final func respond(_ head: ResponseHead) {
    hasResponded = true
    attempt?.metrics.status = head.status
    device.respond(head)
  }

  final func end(_ ending: Ending) {
    guard let slot = slot.take() else { return }
    worker.transactions.remove(at: slot)
    upload.stop()
    if hasResponded { device.close() } else { attempt?.metrics.status = Refusal(ending).send(on: device, for: record) }
    closeAttempt()
    worker.recorder.finish(record, ending)
  }

  private func closeAttempt() {
    guard let attempt = attempt.take() else { return }
    alarm.cancel(on: worker.loop)
    attempt.cancel()
    complete(&attempt.metrics)
    record.transactionMetrics.append(attempt.metrics)
    download?.stop()
    download.take()?.source.close()
  }
}
