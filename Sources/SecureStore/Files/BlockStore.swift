import Glibc
import SallyportCrypto

/// The two backing files on disk that hold one file's blocks. Every block that is written gets a new random key.
final class BlockStore {
  /// The file's name in error messages.
  let name: String
  /// The first backing file, which begins with the root, and carries the locks.
  let first: HostFile
  private let folder: StoreFolder
  private let id: FileID
  private let cipher = OneTimeCipher()
  /// The second backing file, which is made when a committed block is first rewritten.
  private var second: HostFile?
  private var isSecondEntryDurable = false
  private var unsynchronized: Set<BackingFile> = []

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
    guard try file(toRead: backingFile).read(into: buffer.part(from: 0, count: count), at: position.offset) == count
    else {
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
    let count = BlockPosition.chunkCount(forSize: plain.count)
    let keys = SecretBytes(randomCount: count * OneTimeCipher.Key.scalarCount)
    let sealed = UnsafeMutableRawBufferPointer.allocate(byteCount: plain.count, alignment: 16)
    defer { sealed.deallocate() }
    let pointers = (0..<count).map { index in
      let start = index * BlockPosition.chunkSize
      let key = keys.key(index)
      let size = min(BlockPosition.chunkSize, plain.count - start)
      let tag = cipher.seal(plain.part(from: start, count: size), into: sealed.part(from: start, count: size), key: key)
      return BlockPointer(key: key, tag: tag, backingFile: backingFile, pages: size / BlockPosition.pageSize)
    }
    try file(toWrite: backingFile).write(UnsafeRawBufferPointer(sealed), at: position.offset)
    unsynchronized.insert(backingFile)
    return pointers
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
