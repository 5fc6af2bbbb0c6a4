import FoundationEssentials
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportSecureStore
import SallyportTransport
import SallyportWire

/// Keeps a device's activity log while its view asks for one: it makes the entries, and runs the `LogUploader`.
@NetworkActor final class ActivityLogger: @NetworkActor LogUploaderDelegate {
  /// What the app can see of the log, from any thread.
  struct Status: Sendable {
    var policy: LogPolicy?
    var ownDetail: DetailPeriod?
    var upload: DeviceLog.Upload?

    /// Returns when detail ends, or nil if it is off.
    func detailEnd(by clock: any ClientClock) -> Date? {
      guard let policy, policy.detail != nil || ownDetail != nil else { return nil }
      let now = clock.date.timeIntervalSince1970
      let ends = [policy.detail, ownDetail].compactMap { $0?.end(lastingAtMost: policy.maxDetail, at: now) }
      return ends.max().map(Date.init(timeIntervalSince1970:))
    }
  }

  /// The objects that may be released only on the loop.
  private final class Parts {
    var environment: DeviceEnvironment?
    var uploader: LogUploader?
  }

  nonisolated let clock: any ClientClock
  nonisolated let published = Locked(Status())
  nonisolated let uploads = EventBroadcaster<DeviceLog.Upload>()
  private nonisolated let store: SecureStore
  private nonisolated let appVersion: String?
  private let storedParts = LoopBound<Parts>()
  private var files: LogFiles?
  private var status = Status()
  /// The last failure to reach the gateway, which a device that is offline would otherwise note again and again.
  private var lastGatewayFailure: ActivityEntry?
  /// Held while an upload is being sent.
  private var sending: RunningLogUploads.Membership?

  nonisolated init(in store: SecureStore, clock: any ClientClock, appVersion: String?) {
    self.store = store
    self.clock = clock
    self.appVersion = appVersion
  }

  deinit {
    uploads.finish()
  }

  private var parts: Parts { storedParts.value(madeBy: Parts.init) }

  /// Whether the device keeps a log.
  var isOn: Bool { status.policy != nil }

  func attach(to environment: DeviceEnvironment) {
    parts.environment = environment
  }

  // MARK: Following the device

  func follow(_ snapshot: DeviceSnapshot) {
    guard let policy = snapshot.logs, let device = snapshot.names?.device, snapshot.state != .wiped else {
      if isOn {
        stop()
      } else if snapshot.state == .authorized, let device = snapshot.names?.device {
        eraseLeftovers(of: device)
      }
      files?.retryWriting()
      return
    }
    if !isOn || files?.device != device { start(for: device, policy: policy, state: snapshot.state) }
    changeStatus { $0.policy = policy }
    files?.setSize(policy.size)
    files?.retryWriting()
    parts.uploader?.follow(request: policy.request, isReachable: snapshot.isReachable)
  }

  private func start(for device: String, policy: LogPolicy, state: DeviceState) {
    // The same files may still have to erase the earlier log, which must come before the new entries.
    let files = files.flatMap { $0.device == device ? $0 : nil } ?? LogFiles(of: device, in: store)
    self.files = files
    parts.uploader?.stop()
    parts.uploader = parts.environment.map { LogUploader(in: $0, storage: files, delegate: self) }
    files.setSize(policy.size)
    let entry = ActivityEntry(
      "log.opened",
      [
        "library": .word(Device.libraryVersion), "app_version": appVersion.map { .word($0) },
        "state": .word(Device.State(state).rawValue),
      ])
    files.add(entry, at: clock.date)
  }

  private func stop() {
    parts.uploader.take()?.stop()
    sending = nil
    files?.erase()
    if let upload = status.upload, !upload.isFinished { uploads.send(upload.abandoned()) }
    changeStatus { $0 = Status() }
  }

  /// Erases a log that a process has left which ended just after logs were turned off. It looks once.
  private func eraseLeftovers(of device: String) {
    guard files == nil else { return }
    let files = LogFiles(of: device, in: store)
    self.files = files
    if store.fileExists(at: LogFiles.allLogs) { files.erase() }
  }

  func uploaderChanged(_ uploader: LogUploader) {
    sending = uploader.isSending ? sending ?? RunningLogUploads.Membership() : nil
    let earlier = status.upload
    changeStatus { status in
      status.ownDetail = uploader.record?.detail
      status.upload = uploader.record?.upload.map { DeviceLog.Upload($0, failure: uploader.failure) }
    }
    if let upload = status.upload, upload != earlier { uploads.send(upload) }
  }

  private func changeStatus(_ change: (inout Status) -> Void) {
    let earlierEnd = status.detailEnd(by: clock)
    change(&status)
    published.withLock { [status] in $0 = status }
    let end = status.detailEnd(by: clock)
    if end != earlierEnd { note(ActivityEntry("log.detail", ["until": end.map { .date($0) } ?? "off"])) }
  }

  // MARK: For the app's calls

  /// Waits until it is known whether another process has turned detail on.
  func waitForRecord() async throws {
    try await parts.uploader?.waitForRecord()
  }

  func requireLog() throws(ClientError) -> (files: LogFiles, uploader: LogUploader, policy: LogPolicy) {
    guard let files, let uploader = parts.uploader, let policy = status.policy else {
      throw ClientError(.logsDisabled, "the device keeps no log, because registry.device_logs is off at its gateway")
    }
    return (files, uploader, policy)
  }

  // MARK: Entries

  func note(_ entry: ActivityEntry) {
    guard isOn, entry != lastGatewayFailure else { return }
    if entry.event == "\(ActivityEntry.gatewayFailure)" { lastGatewayFailure = entry }
    files?.add(entry, at: clock.date)
  }

  func note(_ event: DeviceEvent) {
    guard isOn else { return }
    switch event {
    case .state(let state): note(ActivityEntry("state", ["now": .word(Device.State(state).rawValue)]))
    case .reachability(let isReachable):
      if isReachable { lastGatewayFailure = nil }
      note(ActivityEntry("gateway", ["reachable": .flag(isReachable)]))
    case .configuration: note(ActivityEntry("configuration"))
    case .certificateRenewed(let expires): note(ActivityEntry("renewal", ["expires": .date(expires)]))
    }
  }

  /// Notes a task that has failed, and during detail any task. Of its URL, only the host and port are taken.
  func noteTask(at url: URL?, lastAttempt: RequestAttempt?, since start: Instant, error: (any Error)?) {
    guard isOn else { return }
    let failure = error.map(ClientError.init(wrapping:))
    let hasFailed = failure != nil && failure?.code != .cancelled
    guard hasFailed || status.detailEnd(by: clock) != nil else { return }
    let server = url.flatMap { try? HTTPURL($0).origin.server } ?? lastAttempt?.request.server
    let metrics = lastAttempt?.metrics
    let method = lastAttempt?.request.method?.name
    note(
      ActivityEntry(
        hasFailed ? "task.failed" : "task",
        [
          "code": failure.map { .code(of: $0) } ?? "ok",
          "server": server.map { .server($0) },
          "method": method.map { .init(stringLiteral: $0) },
          "status": (metrics?.status ?? failure?.gatewayStatus).map { .number($0) },
          "direct": lastAttempt?.isDirect == true ? .flag(true) : nil,
          "cached": metrics?.resourceFetchType == .localCache ? .flag(true) : nil,
          "ms": .number((Instant.now - start).nanoseconds / 1_000_000),
          "sent": metrics.map { .number($0.counts.requestBodyBytesSent) },
          "received": metrics.map { .number($0.counts.responseBodyBytesReceived) },
          "gateway_id": failure?.gatewayID.map { .word($0) },
        ]))
  }
}

extension ClientError: CodedError {
  package var codeName: String { code.rawValue }
}

extension DeviceError: CodedError {
  package var codeName: String { ClientError(self).codeName }
}
