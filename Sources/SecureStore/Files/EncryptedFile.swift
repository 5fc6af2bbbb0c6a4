import FoundationEssentials
import Glibc
import SallyportCrypto

/// An open file that threads may share.
final class EncryptedFile: @unchecked Sendable {
  /// The most bytes that one read returns.
  static let maxReadSize = 1 << 31

  let id: FileID
  private let mutex = RecursiveMutex()
  private let keyring: Keyring
  private var versions: FileVersions?

  init(opening id: FileID, in folder: StoreFolder, keyring: Keyring, name: String) throws(SecureStoreError) {
    self.id = id
    self.keyring = keyring
    versions = try FileVersions(opening: id, blocks: BlockStore(opening: id, in: folder, name: name), keyring: keyring)
  }

  init(creating id: FileID, in folder: StoreFolder, keyring: Keyring, name: String) throws(SecureStoreError) {
    self.id = id
    self.keyring = keyring
    versions = try FileVersions(
      creating: id, blocks: BlockStore(creating: id, in: folder, name: name), keyring: keyring)
  }

  /// Creates a file without a name. Its root is never written, so its keys are only in memory.
  static func temporary(in folder: StoreFolder, keyring: Keyring) throws(SecureStoreError) -> EncryptedFile {
    let id = FileID()
    defer { folder.removeFile(id) }
    return try EncryptedFile(creating: id, in: folder, keyring: keyring, name: "a temporary file")
  }

  deinit { versions?.discard() }

  /// Calls `body` with the file's versions, for one thread at a time.
  func withVersions<Value>(_ body: (FileVersions) throws(SecureStoreError) -> Value) throws(SecureStoreError) -> Value {
    mutex.lock()
    defer { mutex.unlock() }
    try keyring.check()
    guard let versions else { throw SecureStoreError(.closed, "the file is closed") }
    return try body(versions)
  }

  func reading<Value>(refreshing: Bool = true, _ body: (FileContent) throws(SecureStoreError) -> Value)
    throws(SecureStoreError) -> Value
  {
    try withVersions { versions throws(SecureStoreError) in try versions.reading(refreshing: refreshing, body) }
  }

  func changing<Value>(timeout: Duration, _ body: (FileContent) throws(SecureStoreError) -> Value)
    throws(SecureStoreError) -> Value
  {
    try withVersions { versions throws(SecureStoreError) in
      try versions.beginWriting(timeout: timeout)
      return try body(versions.content)
    }
  }

  func commit() throws(SecureStoreError) {
    try withVersions { versions throws(SecureStoreError) in try versions.commit() }
  }

  func discard() {
    mutex.withLock { versions?.discard() }
  }

  /// Reads up to `limit` bytes, all from one version.
  func data(upToCount limit: Int, at offset: Int) throws(SecureStoreError) -> Data {
    try reading { content throws(SecureStoreError) in
      let count = min(limit, content.size - offset)
      guard count > 0 else { return Data() }
      guard count <= Self.maxReadSize, let memory = malloc(count) else {
        throw SecureStoreError(.tooLarge, "\(count) bytes are too many to read at once; read the file in pieces")
      }
      do throws(SecureStoreError) {
        _ = try content.read(into: UnsafeMutableRawBufferPointer(start: memory, count: count), at: offset)
      } catch {
        free(memory)
        throw error
      }
      return Data(bytesNoCopy: memory, count: count, deallocator: .free)
    }
  }

  /// Copies one version into a new file, and leaves holes as holes.
  func copy(to other: EncryptedFile) throws(SecureStoreError) {
    let buffer = SecretBytes(count: 16 * BlockPosition.chunkSize)
    try withVersions { versions throws(SecureStoreError) in
      try versions.withRootLocked { source throws(SecureStoreError) in
        var offset = try source.skippingHoles(from: 0)
        while offset < source.size {
          let piece = buffer.bytes.part(from: 0, count: try source.read(into: buffer.bytes, at: offset))
          try other.changing(timeout: .zero) { copy throws(SecureStoreError) in
            try copy.write(UnsafeRawBufferPointer(piece), at: offset)
          }
          offset = try source.skippingHoles(from: offset + piece.count)
        }
        try other.changing(timeout: .zero) { copy throws(SecureStoreError) in try copy.truncate(to: source.size) }
      }
    }
    withExtendedLifetime(buffer) {}
  }

  func close(saving: Bool) {
    mutex.withLock {
      if saving { try? versions?.commit() }
      versions?.discard()
      versions = nil
    }
  }
}
