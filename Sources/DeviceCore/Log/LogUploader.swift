import FoundationEssentials
import SallyportDeviceProtocol
package import SallyportPolicy

/// Is told what a `LogUploader` does. An uploader stops when its delegate is released.
package protocol LogUploaderDelegate: AnyObject {
  /// Called when the record has been read or changed, and when `failure` or `isSending` changes.
  func uploaderChanged(_ uploader: LogUploader)
  func note(_ entry: ActivityEntry)
}

/// Keeps a device's `LogRecord`, and sends its upload to the gateway part by part.
///
/// The record in the store is the only state, so an upload goes on in whichever process has the store open. One process
/// sends at a time. The others watch the record, and take over if that one ends.
package final class LogUploader {
  /// How often a process looks at an upload that another one is sending.
  private static let watchInterval = Duration.milliseconds(500)

  /// The record as it was last read, or nil before that.
  package private(set) var record: LogRecord?
  /// The error of the last attempt, until one succeeds.
  package private(set) var failure: (any Error)?
  /// Whether it is at work, and not waiting to try again or for another process.
  package var isSending: Bool { isRunning && !isPaused }

  private let scheduler: any DeviceScheduler
  private let transport: any DeviceTransport
  private let storage: any LogStorage
  private let changed: AsyncCondition
  private weak var delegate: (any LogUploaderDelegate)?
  private var request: String?
  private var isReachable = false
  private var isStopped = false
  private var isRunning = false
  private var isPaused = false
  /// Whether the record must be read again before `run` ends.
  private var isDue = false
  private var isUsingStorage = false

  package init(in environment: DeviceEnvironment, storage: any LogStorage, delegate: any LogUploaderDelegate) {
    scheduler = environment.scheduler
    transport = environment.transport
    changed = AsyncCondition(on: scheduler)
    self.storage = storage
    self.delegate = delegate
  }

  /// Reads the record again, and does what it and the view's request call for.
  package func follow(request: String?, isReachable: Bool) {
    // A view from the store may hold a request that has been answered or withdrawn since.
    self.request = isReachable ? request : nil
    let hasReconnected = isReachable && !self.isReachable
    self.isReachable = isReachable
    wake(endingPause: hasReconnected)
  }

  /// Ends the work for good, and leaves the record as it is.
  package func stop() {
    isStopped = true
    changed.notify()
  }

  /// Waits until the record has been read, or that has failed.
  package func waitForRecord() async throws {
    try await changed.wait { record != nil || !isRunning }
  }

  // MARK: The user's calls

  /// Starts an upload, or goes on with one that is unfinished.
  package func start() async throws {
    try await update { record, copyLog in
      if record.upload?.state == .suspended { record.upload?.state = .resumed }
      guard record.upload?.isRunning != true else { return }
      let id = UUID().uuidString
      record.upload = LogUpload(id: id, size: try copyLog(id), isRequested: false)
    }
    wake(endingPause: true)
  }

  package func suspend() async throws {
    try await update { record, _ in if record.upload?.isRunning == true { record.upload?.state = .suspended } }
    wake(endingPause: true)
  }

  package func resume() async throws {
    try await update { record, _ in if record.upload?.state == .suspended { record.upload?.state = .resumed } }
    wake(endingPause: true)
  }

  /// Ends an unfinished upload, and has the gateway remove its part if it can be reached.
  package func cancel() async throws {
    guard let upload = try await update({ _, _ in }).upload, upload.isUnfinished else { return }
    try await change(upload) { if $0.isUnfinished { $0.state = .cancelled } }
    wake(endingPause: true)
    await withdrawIfCancelled(upload)
  }

  package func setDetail(_ period: DetailPeriod?) async throws {
    try await update { record, _ in record.detail = period }
  }

  // MARK: Sending

  private func wake(endingPause: Bool) {
    isDue = true
    if endingPause { isPaused = false }
    if !isRunning {
      isRunning = true
      scheduler.spawn { await self.run() }
    }
    publish()
  }

  private func run() async {
    while isDue {
      isDue = false
      // The store is locked or failing. The next call of `follow` tries again.
      do { try await sendUploads() } catch { failure = error }
    }
    isRunning = false
    publish()
  }

  private func sendUploads() async throws {
    var claim: (any Sendable)?
    defer { withExtendedLifetime(claim) {} }
    /// The upload whose offset this process has had from the gateway.
    var begun: String?
    var backoff = Backoff()
    while !isStopped, delegate != nil, let upload = try await answerRequest(), upload.isRunning {
      if claim == nil { claim = try await scheduler.runBlocking { [storage] in try storage.claimUploading() } }
      guard claim != nil else {
        try await pause(for: Self.watchInterval)
        continue
      }
      do {
        let received = try await begun == upload.id ? sendPart(of: upload) : begin(upload)
        begun = upload.id
        backoff = Backoff()
        failure = nil
        try await change(upload) {
          $0.sent = received
          if received == $0.size, $0.isUnfinished { $0.state = .completed }
        }
        // A cancellation may have reached the gateway ahead of this call.
        await withdrawIfCancelled(upload)
      } catch {
        if failure == nil { delegate?.note(ActivityEntry("upload.failed", ["code": .code(of: error)])) }
        failure = error
        if error.isFinalRefusal {
          try await change(upload) { if $0.isUnfinished { $0.state = .abandoned } }
        } else {
          try await pause(for: backoff.next(random: scheduler.random))
        }
      }
    }
  }

  /// Reads the record, and returns its upload. An administrator's new request starts one, as soon as none is running.
  private func answerRequest() async throws -> LogUpload? {
    try await update { [request] record, copyLog in
      guard let request, request != record.answeredRequest, record.upload?.isRunning != true else { return }
      record.answeredRequest = request
      record.upload = LogUpload(id: request, size: try copyLog(request), isRequested: true)
    }.upload
  }

  /// Announces an upload, and returns the gateway's offset in it.
  private func begin(_ upload: LogUpload) async throws -> Int {
    var request = BeginLogRequest(id: upload.id, size: upload.size)
    if upload.sent > 0 { request.isResuming = true }
    return try await offset(in: upload, from: .begin, with: request)
  }

  /// Sends the next part, and returns the gateway's offset, which is lower if the gateway has lost some.
  private func sendPart(of upload: LogUpload) async throws -> Int {
    let data = try await scheduler.runBlocking { [storage] in
      try storage.read(LogPartRequest.partSize, at: upload.sent, ofUpload: upload.id)
    }
    let part = LogPartRequest(id: upload.id, offset: upload.sent, data: data)
    let received = try await offset(in: upload, from: .part, with: part)
    guard received != upload.sent else { throw DeviceError.malformedResponse }
    return received
  }

  private func offset(in upload: LogUpload, from endpoint: LogEndpoint, with body: any Encodable) async throws -> Int {
    let received = try await transport.call(.logs(endpoint), with: body, returning: LogOffsetResponse.self).received
    guard received >= 0, received <= upload.size else { throw DeviceError.malformedResponse }
    return received
  }

  private func withdrawIfCancelled(_ upload: LogUpload) async {
    guard record?.upload?.id == upload.id, record?.upload?.state == .cancelled else { return }
    try? await transport.call(.logs(.cancel), with: CancelLogRequest(id: upload.id))
  }

  private func pause(for delay: Duration) async throws {
    isPaused = true
    publish()
    defer { isPaused = false }
    try await changed.wait(atMost: delay) { !isPaused || isStopped }
  }

  // MARK: The record

  /// Changes the record's upload, if that is still this one.
  private func change(_ upload: LogUpload, _ change: @escaping @Sendable (inout LogUpload) -> Void) async throws {
    try await update { record, _ in
      guard var stored = record.upload, stored.id == upload.id else { return }
      change(&stored)
      record.upload = stored
    }
  }

  /// Changes the record in the store. Calls take turns, so that an older record never replaces a newer one here.
  @discardableResult private func update(
    _ change: @escaping @Sendable (inout LogRecord, _ copyLog: (String) throws -> Int) throws -> Void
  ) async throws -> LogRecord {
    try await changed.wait { !isUsingStorage }
    isUsingStorage = true
    defer {
      isUsingStorage = false
      publish()
    }
    let (earlier, updated) = try await scheduler.runBlocking { [storage] in
      var earlier: LogUpload?
      let updated = try storage.update { record, copyLog in
        earlier = record.upload
        try change(&record, copyLog)
      }
      return (earlier, updated)
    }
    if updated.upload?.id != record?.upload?.id { failure = nil }
    record = updated
    if let upload = updated.upload, upload.id != earlier?.id || upload.state != earlier?.state {
      delegate?.note(ActivityEntry(of: upload))
    }
    return updated
  }

  private func publish() {
    changed.notify()
    if !isStopped { delegate?.uploaderChanged(self) }
  }
}

extension ActivityEntry {
  fileprivate init(of upload: LogUpload) {
    self.init(
      "upload",
      [
        "state": .word(upload.state.rawValue), "size": .number(upload.size), "sent": .number(upload.sent),
        "requested": .flag(upload.isRequested),
      ])
  }
}

extension Error {
  /// Whether the gateway has refused in a way that waiting won't change.
  fileprivate var isFinalRefusal: Bool {
    guard let status = (self as? any DeviceCallError)?.gatewayStatus else { return false }
    return (400..<500).contains(status) && status != 408 && status != 429
  }
}
