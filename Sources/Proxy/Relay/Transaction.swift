import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The state and the steps that all permitted tasks share: the two pipes, the attempts, and the one exit to the record.
///
/// `ForwardedRequest`, `TunnelTransaction`, `UDPTransaction` and `PushTransaction` each drive these steps in their own
/// order. Nothing here is overridden, and nothing calls back into them.
class Transaction {
  final let worker: Worker
  /// The current permit. Each reauthorization replaces it.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  final var permit: Permit
  /// The stream to the device.
  final let downstream: any IncomingStream
  final let record: TaskRecord
  /// The origin by which the device knows the server, if headers must be translated for it.
  final let alias: OriginAlias?
  /// The metrics of the current attempt.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  final var metrics: TransactionMetrics
  /// The pipe from the device to the server.
  final let upload: Pipe
  /// The pipe from the server to the device, while an attempt has a server.
  final private(set) var download: Pipe?
  /// The connector, from the first attempt that needs one. A request that finds a cached pool does not.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  final var connector: UpstreamConnector?
  /// Whether the device has been sent a final head.
  final private(set) var hasResponded = false

  /// The memory that the transaction holds outside any stream.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  final var memoryCharge: MemoryCharge

  /// The bytes that the history has, or nil if it has not counted the transaction yet.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  final var countedBytes: CountedBytes?

  /// The identity against whose open tunnels it counts, if it does.
  private var tunnelOwner: Identity?
  private var isThrottled = false
  /// Whether the current attempt goes through a parent proxy. A reload may give the rule another route meanwhile.
  private var isThroughParent = false
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var timer = Timer()
  /// The transaction's index among the worker's tasks, until it ends.
  private var index: Int?

  init(
    _ permit: consuming Permit, downstream: any IncomingStream, record: TaskRecord, alias: OriginAlias? = nil,
    on worker: Worker
  ) {
    self.alias = alias
    self.worker = worker
    self.permit = permit
    self.downstream = downstream
    self.record = record
    metrics = TransactionMetrics(fetchStartDate: record.task.start)
    upload = Pipe(from: downstream)
    memoryCharge = MemoryCharge(pool: worker.loop.blocks)
  }

  final var identity: Identity { permit.identity }
  final var isLive: Bool { index != nil }
  final var isOpenTunnel: Bool { tunnelOwner != nil && hasResponded }
  final var bufferedBytes: Int { memoryCharge.bytes + (download?.source.bufferedBytes ?? 0) }

  /// The server's history. It is nil for a probe, whose versions and failures are of its own making, and for UDP, which
  /// says nothing about the TCP port of the same number.
  final var history: ServerHistory? {
    record.task.isProbe || record.task.kind == .udp ? nil : worker.upstreams.histories.history(of: permit.destination)
  }

  final func opposite(of pipe: Pipe) -> Pipe? {
    pipe === upload ? download : upload
  }

  // MARK: Starting

  /// Joins the worker's tasks, and starts listening to the device.
  ///
  /// - Parameters:
  ///   - owner: The transaction itself, as the kind that it is.
  ///   - isThrottled: Whether its bytes count against the user's bandwidth.
  @inline(__always) final func begin(as owner: some LiveTask & PipeDelegate, isThrottled: Bool = true) {
    self.isThrottled = isThrottled
    index = worker.tasks.insert(owner)
    isThroughParent = permit.rule.parent != nil
    upload.start(for: owner, throttle: makeThrottle())
  }

  /// Counts the transaction against its user's open tunnels, or throws if they have too many.
  final func claimTunnel() throws(Termination) {
    try worker.claimTunnel(for: identity)
    tunnelOwner = identity
  }

  // MARK: Attempts

  /// Returns the connector, making one along `route` if there is none yet.
  final func connector(along route: @autoclosure () -> Route) -> UpstreamConnector {
    let connector = connector ?? UpstreamConnector(along: route(), with: permit, upstreams: worker.upstreams)
    self.connector = connector
    return connector
  }

  /// Starts relaying from a server's stream to the device.
  final func attach(_ server: any Stream, for delegate: any PipeDelegate) {
    connector?.takeTimings()?.write(to: &metrics)
    let download = Pipe(from: server)
    self.download = download
    download.start(for: delegate, throttle: makeThrottle())
    download.connect(to: downstream)
    if metrics.resourceFetchType == .unknown { metrics.resourceFetchType = .networkLoad }
    metrics.requestStartDate = .now
  }

  /// Starts relaying from an HTTP exchange to the device.
  final func attach(_ exchange: UpstreamExchange, for delegate: any PipeDelegate) {
    attach(exchange.stream, for: delegate)
    metrics.connection = exchange.stream.connectionDetails
    if let version = metrics.connection?.tlsVersion { history?.record(version, at: record.task.start) }
    if exchange.isReused { metrics.markReused() }
  }

  /// Records the current attempt, and starts the metrics of the next.
  final func nextAttempt() {
    closeAttempt()
    metrics = TransactionMetrics(fetchStartDate: .now)
    isThroughParent = permit.rule.parent != nil
  }

  // MARK: Relaying

  /// Makes the changes to a server's head that only offloaded and published servers need.
  @inline(__always) final func adaptToClientsOrigin(_ head: inout ResponseHead) {
    alias?.translate(&head)
    if permit.destination.target.hasPublishedHost { head.fields.protectGatewayCookies() }
  }

  final func respond(_ head: ResponseHead) {
    hasResponded = true
    metrics.status = head.status
    history?.recordResponse(at: metrics.responseStartDate ?? .now)
    downstream.respond(head)
  }

  /// Notes that bytes have arrived in a tunnel or a flow, whose dates describe the first round trip.
  final func noteRoundTripDates(of pipe: Pipe) {
    if pipe !== upload {
      let now = Instant.now
      metrics.responseStartDate = metrics.responseStartDate ?? now
      metrics.responseEndDate = now
    } else if metrics.responseStartDate == nil {
      metrics.requestEndDate = .now
    }
  }

  /// Sets the transaction's one timer, unless the transaction has ended.
  final func setTimer(after interval: Interval, for delegate: any TimerDelegate) {
    if isLive { timer.set(after: interval, for: delegate, on: worker.loop) }
  }

  /// Returns the termination for a pipe whose source has failed.
  final func termination(for failure: StreamFailure, of pipe: Pipe) -> Termination {
    pipe === upload ? Termination(ofClient: failure) : Termination(ofServer: failure, hasResponded: hasResponded)
  }

  // MARK: Reauthorizing

  /// Throws if the current configuration would not have made the attempt's connection.
  ///
  /// - Parameters:
  ///   - route: The route that a new transaction would take. The connector's is used if there is one.
  ///   - server: The server's verified chain, if the gateway speaks TLS to it.
  ///   - parent: The parent proxy's verified chain, if the gateway speaks TLS to one.
  final func checkConnection(along route: Route, server: VerifiedServer?, parent: VerifiedServer?) throws(Termination) {
    guard let details = metrics.connection else { return }
    let upstream = UpstreamFacts(details: details, server: server, parent: parent, isThroughParent: isThroughParent)
    try worker.snapshot.check(upstream, along: connector?.route ?? route, to: permit.destination.target, for: identity)
  }

  // MARK: Ending

  /// Closes both sides and writes the record. Every transaction leaves through here, and only the first call counts.
  ///
  /// - Parameters:
  ///   - termination: How it ends.
  ///   - form: The refusal for a device that has had no response. If it is nil, the device's stream is reset.
  final func finish(_ termination: Termination, refusingWith form: Refusal.Form? = .sentence) {
    guard let index = index.take() else { return }
    worker.tasks.remove(at: index)
    memoryCharge.set(to: 0)
    if let tunnelOwner { worker.shared.userQuotas.closeTunnel(of: tunnelOwner) }
    if termination.outcome.isServerFailure { history?.record(termination) }
    addEndToHistory(termination.outcome)

    upload.stop()
    if !hasResponded, let form {
      metrics.status = Refusal(termination, as: form).send(on: downstream, for: record.task)
    } else {
      downstream.close()
    }
    closeAttempt()
    worker.recorder.finish(record, termination)
  }

  /// Adds the current attempt to the record, and lets go of its server.
  private func closeAttempt() {
    timer.cancel(on: worker.loop)
    if let connector {
      connector.cancel()
      connector.takeTimings()?.write(to: &metrics)
    }
    metrics.isProxyConnection = isThroughParent
    metrics.counts.requestBodyBytesBeforeEncoding = upload.byteCount
    metrics.counts.responseBodyBytesAfterDecoding = download?.byteCount ?? 0
    record.task.transactionMetrics.append(metrics)
    download?.stop()
    download.take()?.source.close()
  }

  private func makeThrottle() -> Throttle? {
    guard worker.limits.bandwidthPerIdentity != nil, isThrottled else { return nil }
    return Throttle(for: identity, quotas: worker.shared.userQuotas, on: worker.loop) { [worker] in
      worker.limits.bandwidthPerIdentity
    }
  }
}
