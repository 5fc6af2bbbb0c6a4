import SallyportCrypto

/// The bytes of a file's first side that stand for its locks.
enum LockByte {
  /// Held from the first change until the commit.
  static let writer = 0
  /// Held while the root is replaced. Sharing it keeps the committed version in place.
  static let root = 1
  /// SQLite's three.
  static let pending = 2
  static let reserved = 3
  static let shared = 4
}

/// How a file goes from one committed version to the next, while other processes do the same.
///
/// Changes go to slots that the committed version doesn't use. Once they are on disk, one write of the root switches
/// over. So a crash leaves the last commit, and there is nothing to recover.
final class FileVersions {
  let blocks: BlockStore
  private(set) var content: FileContent
  private(set) var isWriting: Bool
  /// How often changes had to be given up.
  private(set) var lossCount = 0
  /// The descriptors of the open handles that have a part in the uncommitted changes.
  var authors: Set<Int32> = []
  private let id: FileID
  private let keyring: Keyring
  private var root: FileRoot = .empty
  /// As it is on disk; nil for a new file.
  private var sealedRoot: [UInt8]?
  private var rootIsDurable = false

  init(opening id: FileID, blocks: BlockStore, keyring: Keyring) throws(SecureStoreError) {
    self.id = id
    self.blocks = blocks
    self.keyring = keyring
    content = FileContent(.empty, in: blocks)
    isWriting = false
    let padding = try blocks.first.firstBytes(Place.pageSize).dropFirst(FileRoot.sealedSize)
    guard padding.elementsEqual(repeatElement(0, count: Place.pageSize - FileRoot.sealedSize)) else {
      throw .damaged(blocks.name, "its beginning has been altered or cut off")
    }
    try reading { _ in }
  }

  /// Nobody else knows a new file, so it takes no lock.
  init(creating id: FileID, blocks: BlockStore, keyring: Keyring) {
    self.id = id
    self.blocks = blocks
    self.keyring = keyring
    content = FileContent(.empty, in: blocks)
    isWriting = true
  }

  /// Takes no lock at first, so that a stopped reader holds up no writer. One that is overtaken by two versions finds
  /// blocks that don't open, never wrong bytes, and tries again with the lock.
  func reading<Value>(_ body: (FileContent) throws(SecureStoreError) -> Value) throws(SecureStoreError) -> Value {
    do {
      try refresh()
      return try body(content)
    } catch {
      guard error.kind == .damaged, !isWriting else { throw error }
      return try holdingStill(body)
    }
  }

  /// Nobody else commits during `body`.
  func holdingStill<Value>(_ body: (FileContent) throws(SecureStoreError) -> Value) throws(SecureStoreError) -> Value {
    try blocks.first.lock(byte: LockByte.root, .shared)
    defer { blocks.first.unlock(byte: LockByte.root) }
    try refresh()
    return try body(content)
  }

  func beginWriting(timeout: Duration) throws(SecureStoreError) {
    guard !isWriting else { return }
    let patience = LockTimeout(timeout)
    while try !blocks.first.tryLock(byte: LockByte.writer, .exclusive) {
      try keyring.check()
      guard patience.pause() else {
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

  /// Its writer may have died before it reached the disk, and until then the version before it must stay whole.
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
      try blocks.first.write(firstBytes: sealed + repeatElement(0, count: Place.pageSize - sealed.count))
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
      lossCount += 1
      throw error
    }
    rootIsDurable = true
  }

  /// A writer whose changes were given up must never report success for them.
  func checkNothingIsLost(since count: Int?) throws(SecureStoreError) {
    guard let count, count != lossCount else { return }
    throw SecureStoreError(.system, "the disk failed to take the last changes to \(blocks.name); open it again")
  }

  /// Goes back to the committed version.
  func discard() {
    guard isWriting else { return }
    lossCount += 1
    endWriting()
  }

  /// Changes that no handle is left to commit would keep every other writer waiting.
  func withdraw(_ author: Int32) {
    if authors.remove(author) != nil, authors.isEmpty { discard() }
  }

  private func endWriting() {
    authors = []
    if rootIsDurable { blocks.trim(toSize: root.size) }
    content = FileContent(root, in: blocks)
    isWriting = false
    blocks.first.unlock(byte: LockByte.writer)
  }

  private func refresh() throws(SecureStoreError) {
    guard !isWriting, case let sealed = try blocks.first.firstBytes(FileRoot.sealedSize), sealed != sealedRoot else {
      return
    }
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
