public import FoundationEssentials
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportTransport

extension Device {
  /// The device's activity log, which it keeps if the administrator has turned logs on.
  public var log: DeviceLog { DeviceLog(access: access) }
}

extension ClientError.Code {
  /// The device keeps no activity log, because the administrator has not turned logs on.
  public static let logsDisabled = Self(rawValue: "logs_disabled")
}

/// A device's activity log, and its upload to the gateway. It is modelled on Dynamics' `GDLogManager`.
///
/// The log holds states, error codes, hosts and ports, and never a credential, header, body, path or query. All the
/// processes that have the store open share it, and its one upload. The calls work in every state in which the store is
/// open, also while the device is blocked.
public struct DeviceLog: Sendable {
  /// An upload of the log as it was when the upload started.
  public struct Upload: Sendable, Equatable {
    /// What has last happened to an upload.
    public enum State: String, Sendable {
      /// It is being sent, or waits for the gateway.
      case started
      /// It waits for `resumeUpload()`, also after a restart.
      case suspended
      /// It goes on after a suspension.
      case resumed
      /// The gateway has all of it.
      case completed
      /// `cancelUpload()` has ended it.
      case cancelled
      /// The gateway has refused or removed it, or takes logs no longer.
      case abandoned
    }

    /// A text that tells this upload from the device's others.
    public let id: String
    /// What has last happened to it.
    public private(set) var state: State
    /// The number of bytes that it has in all.
    public let size: Int
    /// The number of bytes that the gateway has saved.
    public let bytesSent: Int
    /// Whether an administrator has asked for it, and not the user or the app.
    public let isRequestedByAdministrator: Bool
    /// Why it waits to try again or was abandoned, if this process has met the error.
    public let error: ClientError?

    /// Whether it is completed, cancelled or abandoned.
    public var isFinished: Bool { [.completed, .cancelled, .abandoned].contains(state) }

    init(_ upload: LogUpload, failure: (any Error)?) {
      id = upload.id
      state = State(rawValue: upload.state.rawValue) ?? .abandoned
      size = upload.size
      bytesSent = upload.sent
      isRequestedByAdministrator = upload.isRequested
      error = upload.isRunning || upload.state == .abandoned ? failure.map(ClientError.init(wrapping:)) : nil
    }

    func abandoned() -> Upload {
      var upload = self
      upload.state = .abandoned
      return upload
    }
  }

  let access: DeviceAccess

  /// Whether the device keeps a log, as of its last contact with the gateway. It is false until the device is unlocked.
  public var isEnabled: Bool { status.policy != nil }
  /// When detail ends, whoever has turned it on, or nil if it is off.
  public var detailEnds: Date? { status.detailEnd(by: access.logger.clock) }
  /// The latest upload, finished or not. It is read from the store a moment after `unlock`.
  public var upload: Upload? { status.upload }
  /// A new stream that starts with the latest upload, if there is one, and reports each change to it and to later ones.
  public var uploadUpdates: AsyncStream<Upload> { access.logger.uploads.stream { upload.map { [$0] } ?? [] } }

  /// Returns the log, with a line for each entry and the oldest first.
  /// - Throws: `ClientError`: `logsDisabled`, or the code of a state in which the store is closed, such as
  ///   `passwordRequired`. `SecureStoreError` if the store can't be read.
  public func text() async throws -> String {
    try await withLog { files, _, _ in
      String(decoding: try await blocking { try files.contents() }, as: UTF8.self)
    }
  }

  /// Adds an entry for every task from now on, until `duration` has passed or the administrator's `max_detail` has.
  /// - Returns: When that ends.
  /// - Throws: As `text()` does, or `SecureStoreError` if the store can't be written.
  @discardableResult public func enableDetail(for duration: Duration) async throws -> Date {
    try await withLog { [clock = access.logger.clock] _, uploader, policy in
      let seconds = min(duration / .seconds(1), Double(policy.maxDetail), Double(Int32.max)).rounded(.up)
      let period = DetailPeriod(start: clock.unixTime, end: clock.unixTime + Int(max(0, seconds)))
      try await uploader.setDetail(period)
      return Date(timeIntervalSince1970: Double(period.end))
    }
  }

  /// Ends the detail of `enableDetail(for:)`. Detail that an administrator has turned on stays.
  /// - Throws: As `enableDetail(for:)` does.
  public func disableDetail() async throws {
    try await withLog { _, uploader, _ in try await uploader.setDetail(nil) }
  }

  /// Starts an upload, or goes on with one that is unfinished, and returns at once. The upload waits for the gateway if
  /// it must, and goes on after a restart when the device is unlocked.
  /// - Returns: The upload, whose progress `uploadUpdates` reports.
  /// - Throws: As `enableDetail(for:)` does.
  @discardableResult public func startUpload() async throws -> Upload {
    try await withLog { _, uploader, _ in
      try await uploader.start()
      guard let upload = uploader.record?.upload else { throw ClientError.cancelled }
      return Upload(upload, failure: nil)
    }
  }

  /// Stops a running upload after the part that is under way. It does nothing if none is running.
  /// - Throws: As `enableDetail(for:)` does.
  public func suspendUpload() async throws {
    try await withLog { _, uploader, _ in try await uploader.suspend() }
  }

  /// Lets a suspended upload go on. It does nothing if none is suspended.
  /// - Throws: As `enableDetail(for:)` does.
  public func resumeUpload() async throws {
    try await withLog { _, uploader, _ in try await uploader.resume() }
  }

  /// Ends an unfinished upload. The gateway removes the part that it has, if it can be reached now.
  /// - Throws: As `enableDetail(for:)` does.
  public func cancelUpload() async throws {
    try await withLog { _, uploader, _ in try await uploader.cancel() }
  }

  private var status: ActivityLogger.Status { access.logger.published.withLock { $0 } }

  private func withLog<Value: Sendable>(
    _ body: @NetworkActor (LogFiles, LogUploader, LogPolicy) async throws -> Value
  ) async throws -> Value {
    try await mapDeviceError {
      try access.runtime.requireUnlocked()
      let (files, uploader, policy) = try access.logger.requireLog()
      return try await body(files, uploader, policy)
    }
  }
}
