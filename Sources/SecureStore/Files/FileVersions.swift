import FoundationEssentials
import SallyportCrypto

/// The bytes of the first backing file that stand for its locks.
enum LockByte {
  /// The lock that is held from the first change until the commit.
  static let writer = 0
  /// The lock that is held while the root is replaced. Sharing it keeps the committed version in place.
  static let root = 1
  /// The three locks of SQLite's protocol.
  static let pending = 2
  static let reserved = 3
  static let shared = 4
}

/// The commit protocol, which takes a file from one committed version to the next while other processes do the same.
///
/// Changes go to slots that the committed version doesn't use. Once they are on disk, one write of the root switches
/// over. So a crash leaves the last commit, and there is nothing to recover.
final class FileVersions {
  let blocks: BlockStore
  private(set) var content: FileContent
  private(set) var isWriting: Bool
  /// The number of times that uncommitted changes were discarded or lost.
  private(set) var discardCount = 0
  /// The descriptors of the open handles that have a part in the uncommitted changes.
  var writerHandles: Set<Int32> = []
  private let id: FileID
  private let keyring: Keyring
  private var root: FileRoot = .empty
  /// The encrypted root as it is on disk; nil for a new file.
  private var sealedRoot: [UInt8]?
  private var rootIsDurable = false

  init(opening id: FileID, blocks: BlockStore, keyring: Keyring) throws(SecureStoreError) {
    self.id = id
    self.blocks = blocks
    self.keyring = keyring
    content = FileContent(.empty, in: blocks)
    isWriting = false
    let padding = Data(try blocks.first.firstBytes(BlockPosition.pageSize)).dropFirst(FileRoot.sealedSize)
    guard padding == Data(count: BlockPosition.pageSize - FileRoot.sealedSize) else {
      throw .damaged(blocks.name, "its beginning has been altered or cut off")
    }
    try reading { _ in }
  }

  /// Starts a new file. Nobody else knows it, so it takes no lock.
  init(creating id: FileID, blocks: BlockStore, keyring: Keyring) {
    self.id = id
    self.blocks = blocks
    self.keyring = keyring
    content = FileContent(.empty, in: blocks)
    isWriting = true
  }

  /// Calls `body` with the current version. It takes no lock at first, so that a stopped reader holds up no writer. A
  /// reader that is overtaken by two versions finds blocks that fail to decrypt, never wrong bytes, and tries again
  /// with the lock. A caller who knows that nobody has committed since its last call needs no `refreshing`.
  func reading<Value>(refreshing: Bool = true, _ body: (FileContent) throws(SecureStoreError) -> Value)
    throws(SecureStoreError) -> Value
  {
    do {
      if refreshing { try refresh() }
      return try body(content)
    } catch {
      guard error.kind == .damaged, !isWriting else { throw error }
      return try withRootLocked(body)
    }
  }

  /// Calls `body` with the current version, and keeps others from committing meanwhile.
  func withRootLocked<Value>(_ body: (FileContent) throws(SecureStoreError) -> Value) throws(SecureStoreError) -> Value
  {
    try blocks.first.lock(byte: LockByte.root, .shared)
    defer { blocks.first.unlock(byte: LockByte.root) }
    try refresh()
    return try body(content)
  }

  func beginWriting(timeout: Duration) throws(SecureStoreError) {
    guard !isWriting else { return }
    let lockTimeout = LockTimeout(timeout)
    while try !blocks.first.tryLock(byte: LockByte.writer, .exclusive) {
      try keyring.check()
      guard lockTimeout.sleepBeforeRetry() else {
        throw SecureStoreError(.busy, "another writer has changed \(blocks.name) and not yet synchronised it")
      }
    }
    do {
      try makeRootDurable()
    } catch {
      blocks.first.unlock(byte: LockByte.writer)
      throw error
    }
    isWriting = true
  }

  /// Synchronises the current root to disk. Its writer may have died before it reached the disk, and until then the
  /// version before it must stay whole.
  func makeRootDurable() throws(SecureStoreError) {
    try refresh()
    if !rootIsDurable { try blocks.first.synchronize() }
    rootIsDurable = true
  }

  func commit() throws(SecureStoreError) {
    guard isWriting else { return }
    let next = try content.flush()
    let sealed = try next.sealed(keyForSalt: rootKey)
    if sealedRoot == nil {
      try blocks.first.write(firstBytes: sealed + repeatElement(0, count: BlockPosition.pageSize - sealed.count))
    } else {
      do {
        try blocks.synchronize()
      } catch {
        // Linux forgets the pages that it could not write, so a second attempt would succeed without them.
        discard()
        throw error
      }
      try blocks.first.lock(byte: LockByte.root, .exclusive)
      defer { blocks.first.unlock(byte: LockByte.root) }
      try blocks.first.write(firstBytes: sealed)
    }
    root = next
    sealedRoot = sealed
    rootIsDurable = false
    defer { endWriting() }
    do {
      try blocks.first.synchronize()
    } catch {
      discardCount += 1
      throw error
    }
    rootIsDurable = true
  }

  /// Throws if changes were discarded since `discardCount` was `count`. Their writer must never report success for
  /// them.
  func checkNotDiscarded(since count: Int?) throws(SecureStoreError) {
    guard let count, count != discardCount else { return }
    throw SecureStoreError(.system, "the disk failed to take the last changes to \(blocks.name); open it again")
  }

  /// Goes back to the committed version.
  func discard() {
    guard isWriting else { return }
    discardCount += 1
    endWriting()
  }

  /// Removes a handle from the writers. If it was the last, the changes are discarded, since they would keep every
  /// other writer waiting.
  func removeWriter(_ handle: Int32) {
    if writerHandles.remove(handle) != nil, writerHandles.isEmpty { discard() }
  }

  private func endWriting() {
    writerHandles = []
    blocks.endWriting()
    if rootIsDurable { blocks.trim(toSize: root.size) }
    content = FileContent(root, in: blocks)
    isWriting = false
    blocks.first.unlock(byte: LockByte.writer)
  }

  /// Loads the root from disk if another writer has replaced it.
  private func refresh() throws(SecureStoreError) {
    if isWriting { return }
    if let sealedRoot, try blocks.first.starts(with: sealedRoot) { return }
    let sealed = try blocks.first.firstBytes(FileRoot.sealedSize)
    guard let found = try FileRoot(opening: sealed.span, keyForSalt: rootKey) else {
      throw .damaged(blocks.name, "it has been altered, or exchanged for another file")
    }
    root = found
    sealedRoot = sealed
    rootIsDurable = false
    content = FileContent(found, in: blocks)
  }

  private func rootKey(salt: [UInt8]) throws(SecureStoreError) -> SecretBytes {
    try keyring.rootKey(of: id, salt: salt)
  }
}
