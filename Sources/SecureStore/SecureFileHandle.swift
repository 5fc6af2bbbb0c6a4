public import FoundationEssentials
import Synchronization

/// An open file of a store, with an offset.
///
/// Handles of one `SecureStore` instance see each other's changes at once. For everyone else, and after a crash, the
/// file is exactly as it was last synchronised. From a change until then, other writers of the file wait.
public final class SecureFileHandle: @unchecked Sendable {
  /// The operations that a handle allows. No mode empties the file.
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

  private static let descriptorCounter = Atomic<Int32>(0)

  /// A number for `SecureStore.fileHandle(forDescriptor:)`. It is above all of the system's, so a POSIX call refuses it.
  public let fileDescriptor: Int32
  private let mode: Mode
  private let unlockedStore: UnlockedStore
  private let mutex = RecursiveMutex()
  private var file: EncryptedFile?
  private var position = 0
  /// The file's `discardCount` when this handle first changed it; nil while it has nothing to synchronise.
  private var discardCountAtChange: Int?

  init(_ file: EncryptedFile, mode: Mode, unlockedStore: UnlockedStore) {
    self.file = file
    self.mode = mode
    self.unlockedStore = unlockedStore
    let firstDescriptor: Int32 = 1 << 30
    let number = Self.descriptorCounter.wrappingAdd(1, ordering: .relaxed).newValue
    fileDescriptor = firstDescriptor | (number & (firstDescriptor - 1))
    unlockedStore.register(self, as: fileDescriptor)
  }

  deinit { try? close() }

  /// The offset at which the next read or write begins.
  public var offset: Int { mutex.withLock { position } }

  var isOpen: Bool { mutex.withLock { file != nil } }

  /// Reads `count` bytes, or fewer if the file ends first: none at its end. The most at once is 2 GiB.
  ///
  /// - Throws: `SecureStoreError`: `invalidArgument` for a negative count or a mode that only writes, `tooLarge`,
  ///   `damaged`, `closed`, `locked` or `wiped`.
  public func read(upToCount count: Int) throws(SecureStoreError) -> Data {
    try withOpenFile { file throws(SecureStoreError) in
      guard mode == .reading || mode == .updating else {
        throw Self.invalidArgument("the file is not open for reading")
      }
      guard count >= 0 else { throw Self.invalidArgument("a count can't be negative") }
      let data = try file.data(upToCount: count, at: position)
      position += data.count
      return data
    }
  }

  /// Reads all that follows the offset.
  ///
  /// - Throws: `SecureStoreError`, as ``read(upToCount:)`` does.
  public func readToEnd() throws(SecureStoreError) -> Data {
    try read(upToCount: .max)
  }

  /// Writes at the offset. A gap before it reads as zeros and takes no room. If it throws, a first part of `data` may
  /// have been written, and the offset stays.
  ///
  /// - Throws: `SecureStoreError`: `invalidArgument` in the mode `reading`, `tooLarge` beyond 1 TiB, `diskFull`, `busy`
  ///   after 30 seconds of waiting for another writer, `damaged`, `closed`, `locked` or `wiped`.
  public func write(_ data: Data) throws(SecureStoreError) {
    try change { content throws(SecureStoreError) in
      let start = mode == .appending ? content.size : position
      try content.write(data, at: start)
      position = start + data.count
    }
  }

  /// Sets the offset, which may lie beyond the end.
  ///
  /// - Throws: `SecureStoreError`: `invalidArgument` for a negative offset, `closed`, `locked` or `wiped`.
  public func seek(toOffset offset: Int) throws(SecureStoreError) {
    try withOpenFile { _ throws(SecureStoreError) in
      guard offset >= 0 else { throw Self.invalidArgument("an offset can't be negative") }
      position = offset
    }
  }

  /// Sets the offset to the file's size, and returns that.
  ///
  /// - Throws: `SecureStoreError`: `damaged`, `closed`, `locked` or `wiped`.
  @discardableResult public func seekToEnd() throws(SecureStoreError) -> Int {
    try withOpenFile { file throws(SecureStoreError) in
      position = try file.reading { $0.size }
      return position
    }
  }

  /// Cuts the file off or extends it with zeros, and sets the offset to its new end.
  ///
  /// - Throws: `SecureStoreError`, as ``write(_:)`` does. A negative offset is `invalidArgument`.
  public func truncate(atOffset offset: Int) throws(SecureStoreError) {
    guard offset >= 0 else { throw Self.invalidArgument("an offset can't be negative") }
    try change { content throws(SecureStoreError) in
      try content.truncate(to: offset)
      position = offset
    }
  }

  /// Makes all changes to the file durable, in one step. After `diskFull` it can be tried again.
  ///
  /// - Throws: `SecureStoreError`: `diskFull`, `system` if the disk failed and the changes are lost, `closed`, `locked`
  ///   or `wiped`.
  public func synchronize() throws(SecureStoreError) {
    try withOpenFile { file throws(SecureStoreError) in
      try file.withVersions { versions throws(SecureStoreError) in
        try versions.checkNotDiscarded(since: discardCountAtChange)
        try versions.commit()
        discardCountAtChange = nil
      }
    }
  }

  /// Synchronises what this handle changed. If that throws, it is closed all the same, and the changes are dropped
  /// unless another handle has added to them. Releasing a handle closes it too.
  ///
  /// - Throws: `SecureStoreError`, as ``synchronize()`` does, if the handle has changes. Closing it again does nothing.
  public func close() throws(SecureStoreError) {
    mutex.lock()
    defer { mutex.unlock() }
    defer {
      file = nil
      discardCountAtChange = nil
    }
    guard discardCountAtChange != nil else { return }
    defer { try? file?.withVersions { $0.removeWriter(fileDescriptor) } }
    try synchronize()
  }

  private func withOpenFile<Value>(_ body: (EncryptedFile) throws(SecureStoreError) -> Value) throws(SecureStoreError)
    -> Value
  {
    mutex.lock()
    defer { mutex.unlock() }
    try unlockedStore.check()
    guard let file else { throw SecureStoreError(.closed, "the file is closed") }
    return try body(file)
  }

  private func change(_ body: (FileContent) throws(SecureStoreError) -> Void) throws(SecureStoreError) {
    try withOpenFile { file throws(SecureStoreError) in
      guard mode != .reading else { throw Self.invalidArgument("the file is not open for writing") }
      try file.withVersions { versions throws(SecureStoreError) in
        try versions.checkNotDiscarded(since: discardCountAtChange)
        try versions.beginWriting(timeout: SecureStore.timeout)
        discardCountAtChange = versions.discardCount
        versions.writerHandles.insert(fileDescriptor)
        try body(versions.content)
      }
    }
  }

  private static func invalidArgument(_ problem: String) -> SecureStoreError {
    SecureStoreError(.invalidArgument, problem)
  }
}
