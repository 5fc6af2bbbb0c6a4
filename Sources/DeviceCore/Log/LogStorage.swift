package import FoundationEssentials
package import SallyportPolicy

// The records below are stored as JSON, so their members keep their names.

/// An upload of a device's log, which sends a copy that was made when it started.
package struct LogUpload: Codable, Equatable, Sendable {
  /// The client library's public `DeviceLog.Upload.State` has the same cases, and describes them.
  package enum State: String, Codable, Sendable {
    case started, suspended, resumed, completed, cancelled, abandoned
  }

  package let id: String
  package let size: Int
  /// Whether an administrator has asked for it.
  package let isRequested: Bool
  /// The bytes that the gateway has said it has.
  package var sent = 0
  package var state = State.started

  package var isRunning: Bool { state == .started || state == .resumed }
  package var isUnfinished: Bool { isRunning || state == .suspended }
}

/// What the processes of one device share about its log, beside the entries.
package struct LogRecord: Codable, Equatable, Sendable {
  /// The latest upload.
  package var upload: LogUpload?
  /// The latest of the administrators' requests for which an upload was started.
  var answeredRequest: String?
  /// The detail that the user or the app has turned on.
  package var detail: DetailPeriod?

  package init() {}
}

/// Where a device's log and its record are kept. Other processes may use them too. Its calls block.
package protocol LogStorage: Sendable {
  /// Changes the record while no other thread or process can, and returns it. Nothing is written if it stays the same.
  ///
  /// `copyLog` saves the log as it is now for the upload with an id, and returns its size. A copy is kept for as long
  /// as its upload is the record's, and is unfinished.
  func update(_ change: (inout LogRecord, _ copyLog: (String) throws -> Int) throws -> Void) throws -> LogRecord
  /// Returns up to `count` bytes of an upload's copy.
  func read(_ count: Int, at offset: Int, ofUpload id: String) throws -> Data
  /// Makes this the one process that uploads, for as long as it keeps the result. Returns nil if another is.
  func claimUploading() throws -> (any Sendable)?
}
