import FoundationEssentials
import SallyportDeviceProtocol

@testable import SallyportDeviceCore

/// The uploads that a `MemoryGateway` has, by their ids.
final class MemoryLogs {
  var uploads: [String: Data] = [:]
  /// The offset to answer with, in place of the true one.
  var claimedOffset: Int?

  func respond(to endpoint: LogEndpoint, body: Data) throws -> LogOffsetResponse {
    let id = try JSONDecoder().decode(CancelLogRequest.self, from: body).id
    switch endpoint {
    case .begin: uploads[id] = uploads[id] ?? Data()
    case .cancel: uploads[id] = nil
    case .part:
      guard let received = uploads[id]?.count else { throw SimulatedError.notFound }
      let part = try JSONDecoder().decode(LogPartRequest.self, from: body)
      if part.offset == received { uploads[id]?.append(part.data) }
    }
    return LogOffsetResponse(received: claimedOffset ?? uploads[id]?.count ?? 0)
  }
}

/// A device's log and its record, which several uploaders may share. Only the test's thread uses it.
final class MemoryLogStorage: LogStorage, @unchecked Sendable {
  private final class Claim: Sendable {}

  var log = Data()
  var record = LogRecord()
  private var copies: [String: Data] = [:]
  private weak var claim: Claim?

  func update(_ change: (inout LogRecord, _ copyLog: (String) throws -> Int) throws -> Void) throws -> LogRecord {
    var changed = record
    try change(&changed) { id in
      copies[id] = log
      return log.count
    }
    record = changed
    return record
  }

  func read(_ count: Int, at offset: Int, ofUpload id: String) -> Data {
    Data(copies[id, default: Data()].dropFirst(offset).prefix(count))
  }

  func claimUploading() -> (any Sendable)? {
    guard claim == nil else { return nil }
    let new = Claim()
    claim = new
    return new
  }
}
