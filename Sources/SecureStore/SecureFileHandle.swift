public import FoundationEssentials
import Synchronization

/// An open file of a store, with an offset.
///
/// Handles of one `SecureStore` instance see each other's changes at once. For everyone else, and after a crash, the
/// file is exactly as it was last synchronised. From a change until then, other writers of the file wait.
public final class SecureFileHandle: @unchecked Sendable {
  /// What a handle may do. None of them empties the file.
  public enum Mode: Sendable {
    /// Only read.
    case reading
    /// Only write and truncate.
    case writing
    /// Read, write and truncate.
    case updating
    /// As `writing`, but every write goes to the end, whoever moved that last.
    case appending
  }

  private static let descriptorsGiven: Atomic<Int32> = Atomic(0)

  /// A number for `SecureStore.fileHandle(forDescriptor:)`. It is above all of the system's, so a POSIX call refuses it.
  public let fileDescriptor: Int32
  private let mode: Mode
  private let session: UnlockedStore
  private let mutex = Mutex()
  private var file: EncryptedFile?
  private var position = 0
  /// The file's count of losses when this handle first changed it; nil while it has nothing to synchronise.
  private var lossCountAtChange: Int?

  init(_ file: EncryptedFile, mode: Mode, session: UnlockedStore) {
    self.file = file
    self.mode = mode
    self.session = session
    fileDescriptor = 1 << 30 | Self.descriptorsGiven.wrappingAdd(1, ordering: .relaxed).newValue & (1 << 30 - 1)
    session.register(self, as: fileDescriptor)
  }

  deinit { try? close() }

  /// Where the next read or write begins.
  public var offset: Int { mutex.withLock { position } }

  var isOpen: Bool { mutex.withLock { file != nil } }

  /// Reads `count` bytes, or fewer if the file ends first: none at its end. The most at once is 2 GiB.
  public func read(upToCount count: Int) throws(SecureStoreError) -> Data {
    try use { file throws(SecureStoreError) in
      guard mode == .reading || mode == .updating else { throw Self.misuse("the file is not open for reading") }
      guard count >= 0 else { throw Self.misuse("a count can't be negative") }
      let data = try file.data(upToCount: count, at: position)
      position += data.count
      return data
    }
  }

  /// Reads all that follows the offset.
  public func readToEnd() throws(SecureStoreError) -> Data {
    try read(upToCount: .max)
  }

  /// Writes at the offset. A gap before it reads as zeros and takes no room. If it throws, a first part of `data` may
  /// have been written, and the offset stays.
  public func write(_ data: Data) throws(SecureStoreError) {
    try change { content throws(SecureStoreError) in
      let start = mode == .appending ? content.size : position
      try content.write(data, at: start)
      position = start + data.count
    }
  }

  /// Sets the offset, which may lie beyond the end.
  public func seek(toOffset offset: Int) throws(SecureStoreError) {
    try use { _ throws(SecureStoreError) in
      guard offset >= 0 else { throw Self.misuse("an offset can't be negative") }
      position = offset
    }
  }

  /// Sets the offset to the file's size, and returns that.
  @discardableResult public func seekToEnd() throws(SecureStoreError) -> Int {
    try use { file throws(SecureStoreError) in
      position = try file.reading { $0.size }
      return position
    }
  }

  /// Cuts the file off or extends it with zeros, and sets the offset to its new end.
  public func truncate(atOffset offset: Int) throws(SecureStoreError) {
    guard offset >= 0 else { throw Self.misuse("an offset can't be negative") }
    try change { content throws(SecureStoreError) in
      try content.truncate(to: offset)
      position = offset
    }
  }

  /// Makes all changes to the file durable, in one step. After `diskFull` it can be tried again.
  public func synchronize() throws(SecureStoreError) {
    try use { file throws(SecureStoreError) in
      try file.use { versions throws(SecureStoreError) in
        try versions.checkNothingIsLost(since: lossCountAtChange)
        try versions.commit()
        lossCountAtChange = nil
      }
    }
  }

  /// Synchronises what this handle changed. If that throws, it is closed all the same, and the changes are dropped
  /// unless another handle has added to them. Releasing a handle closes it too.
  public func close() throws(SecureStoreError) {
    mutex.lock()
    defer { mutex.unlock() }
    defer {
      file = nil
      lossCountAtChange = nil
    }
    guard lossCountAtChange != nil else { return }
    defer { try? file?.use { $0.withdraw(fileDescriptor) } }
    try synchronize()
  }

  private func use<Value>(_ body: (EncryptedFile) throws(SecureStoreError) -> Value) throws(SecureStoreError) -> Value {
    mutex.lock()
    defer { mutex.unlock() }
    try session.check()
    guard let file else { throw SecureStoreError(.closed, "the file is closed") }
    return try body(file)
  }

  private func change(_ body: (FileContent) throws(SecureStoreError) -> Void) throws(SecureStoreError) {
    try use { file throws(SecureStoreError) in
      guard mode != .reading else { throw Self.misuse("the file is not open for writing") }
      try file.use { versions throws(SecureStoreError) in
        try versions.checkNothingIsLost(since: lossCountAtChange)
        try versions.beginWriting(timeout: SecureStore.timeout)
        lossCountAtChange = versions.lossCount
        versions.authors.insert(fileDescriptor)
        try body(versions.content)
      }
    }
  }

  private static func misuse(_ problem: String) -> SecureStoreError { SecureStoreError(.invalidArgument, problem) }
}
