import Glibc
import SallyportCrypto

/// The two backing files on disk that hold one file's blocks. Every block that is written gets a new random key.
final class BlockStore {
  /// The number of bytes after which a version's further appends bypass the page cache. Smaller files stay in it, since
  /// they are likely to be read soon.
  static let cachedWriteLimit = 8 << 20

  /// The file's name in error messages.
  let name: String
  /// The first backing file, which begins with the root, and carries the locks.
  let first: HostFile
  /// Whether large appends may bypass the page cache. A database reads back what it writes, so its files don't.
  var mayBypassCache = true
  private let folder: StoreFolder
  private let id: FileID
  private let cipher = OneTimeCipher()
  /// The second backing file, which is made when a committed block is first rewritten.
  private var second: HostFile?
  private var isSecondEntryDurable = false
  private var unsynchronized: Set<BackingFile> = []
  /// The number of bytes that were written for the uncommitted version.
  private var writtenCount = 0
  private var appendBuffer: AppendBuffer?

  init(opening id: FileID, in folder: StoreFolder, name: String) throws(SecureStoreError) {
    guard let first = try HostFile.existing(folder.file(id, .first)) else {
      throw .damaged(name, "\(folder.file(id, .first)) is missing")
    }
    self.id = id
    self.folder = folder
    self.name = name
    self.first = first
    second = try HostFile.existing(folder.file(id, .second))
  }

  init(creating id: FileID, in folder: StoreFolder, name: String) throws(SecureStoreError) {
    self.id = id
    self.folder = folder
    self.name = name
    first = try HostFile.creating(folder.file(id, .first))
  }

  /// Reads blocks that are contiguous on disk, beginning at `position`, and fills the rest of `buffer` with zeros.
  func read(_ pointers: [BlockPointer], from position: BlockPosition, into buffer: UnsafeMutableRawBufferPointer)
    throws(SecureStoreError)
  {
    let count = pointers.reduce(0) { $0 + $1.byteCount }
    guard count <= buffer.count else { throw .damaged(name, "a block has the wrong size") }
    buffer.part(from: count, count: buffer.count - count).fillWithZeros()
    guard count > 0, let backingFile = pointers.first?.backingFile else { return }
    guard try read(into: buffer.part(from: 0, count: count), at: position.offset, of: backingFile) == count else {
      throw .damaged(name, "it has been cut off")
    }
    var start = 0
    for pointer in pointers {
      guard cipher.open(buffer.part(from: start, count: pointer.byteCount), key: pointer.key, tag: pointer.tag) else {
        throw .damaged(name, "a part of it has been altered")
      }
      start += pointer.byteCount
    }
  }

  /// Encrypts whole pages as blocks of at most a chunk each, and writes them contiguously from `position`.
  func write(_ plain: UnsafeRawBufferPointer, from position: BlockPosition, on backingFile: BackingFile)
    throws(SecureStoreError)
    -> [BlockPointer]
  {
    let offset = position.offset
    writtenCount += plain.count
    if appendBuffer == nil, mayBypassCache, writtenCount > Self.cachedWriteLimit {
      appendBuffer = AppendBuffer(for: first)
    }
    if backingFile == .first, let space = try appendBuffer?.space(for: offset..<offset + plain.count) {
      unsynchronized.insert(backingFile)
      return seal(plain, into: space, for: backingFile)
    }
    let sealed = UnsafeMutableRawBufferPointer.allocate(byteCount: plain.count, alignment: 16)
    defer { sealed.deallocate() }
    let pointers = seal(plain, into: sealed, for: backingFile)
    try file(toWrite: backingFile).write(UnsafeRawBufferPointer(sealed), at: offset)
    unsynchronized.insert(backingFile)
    return pointers
  }

  /// Writes the blocks that are only in memory. After a failure it can be tried again.
  func flush() throws(SecureStoreError) {
    try appendBuffer?.flush()
  }

  /// Drops the blocks in memory that a file of this size no longer has.
  func discardBuffered(beyondSize size: Int) {
    appendBuffer?.discard(from: BlockPosition.extent(forSize: size))
  }

  /// Ends the writing of a version, and drops the blocks that were not flushed.
  func endWriting() {
    appendBuffer = nil
    writtenCount = 0
  }

  func synchronize() throws(SecureStoreError) {
    if unsynchronized.remove(.first) != nil { try first.synchronize() }
    guard unsynchronized.remove(.second) != nil else { return }
    try second?.synchronize()
    if !isSecondEntryDurable { try HostFile.folder(folder.files).synchronize() }
    isSecondEntryDurable = true
  }

  /// Frees the disk space beyond the end of a file of `size` bytes.
  func trim(toSize size: Int) {
    for file in [first, second] { file?.shorten(to: BlockPosition.extent(forSize: size)) }
  }

  private func seal(
    _ plain: UnsafeRawBufferPointer, into sealed: UnsafeMutableRawBufferPointer, for backingFile: BackingFile
  ) -> [BlockPointer] {
    let count = BlockPosition.chunkCount(forSize: plain.count)
    let keys = SecretBytes(randomCount: count * OneTimeCipher.Key.scalarCount)
    return (0..<count).map { index in
      let start = index * BlockPosition.chunkSize
      let key = keys.key(index)
      let size = min(BlockPosition.chunkSize, plain.count - start)
      let tag = cipher.seal(plain.part(from: start, count: size), into: sealed.part(from: start, count: size), key: key)
      return BlockPointer(key: key, tag: tag, backingFile: backingFile, pages: size / BlockPosition.pageSize)
    }
  }

  private func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int, of backingFile: BackingFile)
    throws(SecureStoreError) -> Int
  {
    if backingFile == .first, let appendBuffer { return try appendBuffer.read(into: buffer, at: offset) }
    return try file(toRead: backingFile).read(into: buffer, at: offset)
  }

  private func file(toRead backingFile: BackingFile) throws(SecureStoreError) -> HostFile {
    if backingFile == .first { return first }
    if second == nil { second = try HostFile.existing(folder.file(id, .second)) }
    if let second { return second }
    if first.isUnlinked { throw SecureStoreError(.notFound, "\(name) has been removed") }
    throw .damaged(name, "\(folder.file(id, .second)) is missing")
  }

  private func file(toWrite backingFile: BackingFile) throws(SecureStoreError) -> HostFile {
    if backingFile == .first { return first }
    if let second { return second }
    let made = try HostFile.creating(folder.file(id, .second))
    // The file has been removed meanwhile, so nobody else would delete this one.
    if first.isUnlinked { unlink(made.path) }
    second = made
    return made
  }
}
