import Dispatch
import FoundationEssentials
import Glibc
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportSecureStore
import SallyportTransport
import SallyportWire

/// One device's activity log in its secure store, with the entries that this process has not written yet.
///
/// The log is two files. Entries are appended to `current`, which replaces `previous` when it has half of the log's
/// size. Each device has a folder of its own, so that a store which is activated again starts a new log.
final class LogFiles: LogStorage {
  private struct Buffer {
    var entries: [(date: Date, entry: ActivityEntry)] = []
    /// The number of entries that have ever left `entries`, whether written or dropped.
    var removedCount = 0
    /// The number of entries that were dropped since the last write.
    var droppedCount = 0
    var isScheduled = false
    var needsErasing = false
    var size = LogPolicy.sizes.lowerBound
  }

  /// The most entries that wait in memory. Beyond that, the oldest quarter is dropped.
  static let bufferLimit = 8192
  /// How long entries wait for others to share their write.
  private static let writeDelay = DispatchTimeInterval.seconds(2)
  static let allLogs = "\(SecureStore.libraryFolder)/log"
  private static let recordKey = "record"
  private static let copyPrefix = "upload-"

  let device: String
  private let store: SecureStore
  private let records: KeyValueStore<LogRecord>
  private let buffer = Locked(Buffer())

  init(of device: String, in store: SecureStore) {
    self.device = device
    self.store = store
    records = KeyValueStore("log/\(device.percentEncoded)", in: store)
  }

  private var folder: String { "\(Self.allLogs)/\(device.percentEncoded)" }
  private var current: String { "\(folder)/current" }
  private var previous: String { "\(folder)/previous" }

  // MARK: Calls that don't block

  func setSize(_ size: Int) {
    buffer.withLock { $0.size = min(max(size, LogPolicy.sizes.lowerBound), LogPolicy.sizes.upperBound) }
  }

  /// Adds an entry, which is written shortly, along with those that follow it.
  func add(_ entry: ActivityEntry, at date: Date) {
    changeBuffer { buffer in
      if buffer.entries.count == Self.bufferLimit {
        let count = Self.bufferLimit / 4
        buffer.entries.removeFirst(count)
        buffer.removedCount += count
        buffer.droppedCount += count
      }
      buffer.entries.append((date, entry))
    }
  }

  /// Forgets the entries, and has the log removed from the store shortly.
  func erase() {
    changeBuffer { buffer in
      buffer.removedCount += buffer.entries.count
      buffer.entries = []
      buffer.droppedCount = 0
      buffer.needsErasing = true
    }
  }

  /// Tries again to write what a locked or full store did not take.
  func retryWriting() {
    changeBuffer { _ in }
  }

  /// Changes the buffer, and schedules a write if one is needed and none is due.
  private func changeBuffer(_ change: (inout Buffer) -> Void) {
    let needsWrite = buffer.withLock { buffer in
      change(&buffer)
      guard !buffer.isScheduled, buffer.needsErasing || !buffer.entries.isEmpty else { return false }
      buffer.isScheduled = true
      return true
    }
    guard needsWrite else { return }
    DeferredWrites.schedule(in: store, after: Self.writeDelay) { [self] in
      let hasWork = buffer.withLock { buffer in
        buffer.isScheduled = false
        return buffer.needsErasing || !buffer.entries.isEmpty
      }
      if hasWork { try? withCurrentLog(writeBuffer) }
    }
  }

  // MARK: Calls that block

  /// Returns the whole log, oldest entry first.
  func contents() throws -> Data {
    try withCurrentLog(readLog)
  }

  func update(_ change: (inout LogRecord, _ copyLog: (String) throws -> Int) throws -> Void) throws -> LogRecord {
    try withCurrentLog {
      let earlier = try records.value(for: Self.recordKey) ?? LogRecord()
      var record = earlier
      try change(&record) { id in
        let log = try readLog()
        try makeFolder()
        try store.write(log, toFile: "\(folder)/\(Self.copyName(of: id))")
        return log.count
      }
      guard record != earlier else { return record }
      try makeFolder()
      try records.update(Self.recordKey) { $0 = record }
      let kept = record.upload.flatMap { $0.isUnfinished ? Self.copyName(of: $0.id) : nil }
      for name in try records.keys() where name.hasPrefix(Self.copyPrefix) && name != kept {
        try store.removeItem(at: "\(folder)/\(name)")
      }
      return record
    }
  }

  func read(_ count: Int, at offset: Int, ofUpload id: String) throws -> Data {
    try withCurrentLog {
      let copy = try store.openFile(at: "\(folder)/\(Self.copyName(of: id))")
      try copy.seek(toOffset: offset)
      return try copy.read(upToCount: count)
    }
  }

  func claimUploading() throws -> (any Sendable)? {
    try store.claimLock(named: "\(Self.allLogs) upload")
  }

  private static func copyName(of upload: String) -> String {
    copyPrefix + upload.percentEncoded
  }

  /// Runs `body` while no other thread or process can change the log, after an erasure that is due. A log that turns
  /// out to be damaged is removed, so that the next call starts a new one.
  private func withCurrentLog<Value>(_ body: () throws -> Value) throws -> Value {
    try store.withLock(named: Self.allLogs) {
      do {
        if buffer.withLock({ $0.needsErasing }) {
          try removeAllLogs()
          buffer.withLock { $0.needsErasing = false }
        }
        return try body()
      } catch let error where error is DecodingError || (error as? SecureStoreError)?.kind == .damaged {
        try removeAllLogs()
        throw error
      }
    }
  }

  /// Writes the waiting entries. They leave the buffer only once they are in the store.
  private func writeBuffer() throws {
    let taken = buffer.withLock { $0 }
    guard let first = taken.entries.first else { return }
    let gap = (first.date, ActivityEntry("log.dropped", ["entries": .number(taken.droppedCount)]))
    let process = getpid()
    let format = Date.ISO8601FormatStyle(includingFractionalSeconds: true)
    let lines = ((taken.droppedCount > 0 ? [gap] : []) + taken.entries).map { date, entry in
      "\(date.formatted(format)) \(process) \(entry.text)\n"
    }
    try append(Data(lines.joined().utf8), fileSize: taken.size / 2)
    buffer.withLock { buffer in
      // Some of the entries that were written may have been dropped from the buffer meanwhile.
      let gone = min(buffer.removedCount - taken.removedCount, taken.entries.count)
      buffer.entries.removeFirst(taken.entries.count - gone)
      buffer.removedCount += taken.entries.count - gone
      buffer.droppedCount = max(0, buffer.droppedCount - taken.droppedCount - gone)
    }
  }

  private func append(_ lines: Data, fileSize: Int) throws {
    let lines = lines.lastLines(within: fileSize)
    try makeFolder()
    let size = try unlessMissing { try store.attributesOfItem(at: current).size } ?? 0
    if size > fileSize {
      // The administrator has lowered the size.
      try store.write(store.contents(ofFile: current).lastLines(within: fileSize), toFile: current)
    }
    if size + lines.count > fileSize { try store.moveItem(at: current, to: previous, replacing: true) }
    let file = try store.openFile(at: current, mode: .appending, creating: true)
    try file.write(lines)
    try file.close()
  }

  private func readLog() throws -> Data {
    do { try writeBuffer() } catch let error as SecureStoreError where error.kind == .diskFull {
      // The entries stay in memory, and what was written earlier can still be read.
    }
    let files = try [previous, current].map { path in try unlessMissing { try store.contents(ofFile: path) } ?? Data() }
    return (files[0] + files[1]).lastLines(within: buffer.withLock { $0.size })
  }

  /// Makes this device's folder, in place of that of a device which the store held earlier.
  private func makeFolder() throws {
    guard try unlessMissing({ try store.attributesOfItem(at: folder) }) == nil else { return }
    try removeAllLogs()
    try store.createDirectory(at: folder, withIntermediateDirectories: true)
  }

  private func removeAllLogs() throws {
    _ = try unlessMissing { try store.removeItem(at: Self.allLogs) }
  }
}

extension Data {
  /// Returns the last whole lines that have at most `size` bytes together.
  fileprivate func lastLines(within size: Int) -> Data {
    count <= size ? self : Data(suffix(size + 1).drop { $0 != .lineFeed }.dropFirst())
  }
}
