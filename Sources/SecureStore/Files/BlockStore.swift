import Glibc
import SallyportCrypto

/// The two files on disk that hold one file's blocks. Every block that is written gets a new random key.
final class BlockStore {
  /// What errors call the file.
  let name: String
  /// It begins with the root, and carries the locks.
  let first: HostFile
  private let folder: StoreFolder
  private let id: FileID
  private let cipher = OneTimeCipher()
  /// Made when a committed block is first rewritten.
  private var second: HostFile?
  private var secondIsInFolderForGood = false
  private var unsynchronized: Set<Side> = []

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

  /// Reads blocks that lie side by side on disk, beginning at `place`, and fills the rest of `buffer` with zeros.
  func read(_ pointers: [BlockPointer], from place: Place, into buffer: UnsafeMutableRawBufferPointer)
    throws(SecureStoreError)
  {
    let count = pointers.reduce(0) { $0 + $1.byteCount }
    guard count <= buffer.count else { throw .damaged(name, "a block has the wrong size") }
    buffer.part(from: count, count: buffer.count - count).fillWithZeros()
    guard count > 0, let side = pointers.first?.side else { return }
    guard try file(toRead: side).read(into: buffer.part(from: 0, count: count), at: place.offset) == count else {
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

  /// Writes whole pages as blocks of at most a chunk each, side by side from `place`.
  func write(_ plain: UnsafeRawBufferPointer, from place: Place, on side: Side) throws(SecureStoreError)
    -> [BlockPointer]
  {
    let count = Place.chunkCount(forSize: plain.count)
    let keys = SecretBytes(randomCount: count * OneTimeCipher.Key.scalarCount)
    let sealed = UnsafeMutableRawBufferPointer.allocate(byteCount: plain.count, alignment: 16)
    defer { sealed.deallocate() }
    let pointers = (0..<count).map { index in
      let start = index * Place.chunkSize
      let key = keys.key(index)
      let size = min(Place.chunkSize, plain.count - start)
      let tag = cipher.seal(plain.part(from: start, count: size), into: sealed.part(from: start, count: size), key: key)
      return BlockPointer(key: key, tag: tag, side: side, pages: size / Place.pageSize)
    }
    try file(toWrite: side).write(UnsafeRawBufferPointer(sealed), at: place.offset)
    unsynchronized.insert(side)
    return pointers
  }

  func synchronize() throws(SecureStoreError) {
    if unsynchronized.remove(.first) != nil { try first.synchronize() }
    guard unsynchronized.remove(.second) != nil else { return }
    try second?.synchronize()
    if !secondIsInFolderForGood { try HostFile.folder(folder.files).synchronize() }
    secondIsInFolderForGood = true
  }

  /// Gives back the room beyond the end of a file of `size` bytes.
  func trim(toSize size: Int) {
    for file in [first, second] { file?.shorten(to: Place.extent(forSize: size)) }
  }

  private func file(toRead side: Side) throws(SecureStoreError) -> HostFile {
    if side == .first { return first }
    if second == nil { second = try HostFile.existing(folder.file(id, .second)) }
    if let second { return second }
    if first.isUnlinked { throw SecureStoreError(.notFound, "\(name) has been removed") }
    throw .damaged(name, "\(folder.file(id, .second)) is missing")
  }

  private func file(toWrite side: Side) throws(SecureStoreError) -> HostFile {
    if side == .first { return first }
    if let second { return second }
    let made = try HostFile.creating(folder.file(id, .second))
    // Nobody would come back for it.
    if first.isUnlinked { unlink(made.path) }
    second = made
    return made
  }
}
