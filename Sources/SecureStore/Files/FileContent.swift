import FoundationEssentials
import SallyportCrypto

/// A file's bytes: a committed version, and the changes made since. A write that fails spoils nothing that an earlier
/// one wrote, so after a full disk the caller can carry on.
final class FileContent {
  private typealias Chunk = (index: Int, plain: SecretBytes)
  private typealias CachedChunk = (tag: OneTimeCipher.Tag, plain: SecretBytes)
  /// The most chunks in one system call. More would push each other out of the processor's cache.
  private static let maxRunLength = 16

  private(set) var size: Int
  private(set) var modified: Int
  private let blocks: BlockStore
  private let tree: BlockTree
  /// The chunk that is newer than what is on disk. Small writes gather here.
  private var dirtyChunk: Chunk?
  /// The chunks of which a part was read: the file's first, and the latest of the others. The first has a place of its
  /// own because SQLite reads its header in every transaction.
  private var cachedChunks: InlineArray<2, CachedChunk?> = [nil, nil]

  init(_ root: FileRoot, in blocks: BlockStore) {
    size = root.size
    modified = root.modified
    self.blocks = blocks
    tree = BlockTree(root, in: blocks, changing: BlockTree(root, in: blocks))
  }

  /// Reads into `buffer`, and returns the count, which is short only at the end of the file.
  func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int) throws(SecureStoreError) -> Int {
    let count = max(0, min(buffer.count, size - offset))
    var done = 0
    while done < count {
      try tree.evictNodes(mayWrite: false)
      done += try readSome(into: buffer.part(from: done, count: count - done), at: offset + done)
    }
    return count
  }

  /// Returns the first offset from `offset` on that is not in a hole, or else the size.
  func skippingHoles(from offset: Int) throws(SecureStoreError) -> Int {
    var index = offset / BlockPosition.chunkSize
    while index * BlockPosition.chunkSize < size, dirtyChunk?.index != index {
      try tree.evictNodes(mayWrite: false)
      let holes = try tree.holeCount(from: index)
      if holes == 0 { break }
      index =
        if let dirtyChunk, dirtyChunk.index > index { min(dirtyChunk.index, index + holes) } else { index + holes }
    }
    return min(size, max(offset, index * BlockPosition.chunkSize))
  }

  func write(_ bytes: UnsafeRawBufferPointer, at offset: Int) throws(SecureStoreError) {
    try Self.checkSizeLimit(for: bytes.count, at: offset)
    modified = microsecondsNow()
    var done = 0
    while done < bytes.count {
      try tree.evictNodes(mayWrite: true)
      done += try writeSome(bytes.part(from: done, count: bytes.count - done), at: offset + done)
    }
  }

  func truncate(to newSize: Int) throws(SecureStoreError) {
    try Self.checkSizeLimit(for: 0, at: newSize)
    modified = microsecondsNow()
    guard newSize < size else { return grow(to: newSize) }
    let (index, kept) = newSize.quotientAndRemainder(dividingBy: BlockPosition.chunkSize)
    // What is cut off must read as zeros if the file grows again.
    let tail = kept > 0 ? try copyOfChunk(index) : nil
    if let dirtyChunk, dirtyChunk.index < index { try writeDirtyChunk() }
    try tree.shrink(toChunks: BlockPosition.chunkCount(forSize: newSize))
    tail?.bytes.part(from: kept, count: BlockPosition.chunkSize - kept).fillWithZeros()
    blocks.discardBuffered(beyondSize: newSize)
    size = newSize
    dirtyChunk = tail.map { (index, $0) }
  }

  /// Writes all that is only in memory, and returns the root that would commit it.
  func flush() throws(SecureStoreError) -> FileRoot {
    try writeDirtyChunk()
    let top = try tree.flush()
    try blocks.flush()
    return FileRoot(size: size, modified: modified, top: top)
  }

  private static func checkSizeLimit(for count: Int, at offset: Int) throws(SecureStoreError) {
    guard offset <= BlockPosition.maxFileSize - count else {
      throw SecureStoreError(.tooLarge, "a file can hold at most 1 TiB")
    }
  }

  private func grow(to end: Int) {
    size = max(size, end)
    tree.grow(toChunks: BlockPosition.chunkCount(forSize: size))
  }

  private func readSome(into buffer: UnsafeMutableRawBufferPointer, at offset: Int) throws(SecureStoreError) -> Int {
    let (index, start) = offset.quotientAndRemainder(dividingBy: BlockPosition.chunkSize)
    var run: [BlockPointer] = []
    while start == 0, run.count < min(Self.maxRunLength, buffer.count / BlockPosition.chunkSize) {
      let position = BlockPosition.chunk(index + run.count)
      let pointer = try tree.pointer(at: position)
      guard position.index != dirtyChunk?.index, pointer.byteCount == BlockPosition.chunkSize,
        run.isEmpty || (position.adjoinsPrevious && pointer.backingFile == run[0].backingFile)
      else { break }
      run.append(pointer)
    }
    let part = buffer.part(
      from: 0,
      count: run.isEmpty ? min(buffer.count, BlockPosition.chunkSize - start) : run.count * BlockPosition.chunkSize)
    if !run.isEmpty {
      try blocks.read(run, from: .chunk(index), into: part)
    } else if let plain = try plainChunk(index) {
      part.copyMemory(from: UnsafeRawBufferPointer(plain.bytes.part(from: start, count: part.count)))
    } else {
      part.fillWithZeros()
    }
    return part.count
  }

  /// Returns a chunk's plaintext, or nil for a hole. The result is valid until the next call.
  private func plainChunk(_ index: Int) throws(SecureStoreError) -> SecretBytes? {
    if let dirtyChunk, dirtyChunk.index == index { return dirtyChunk.plain }
    let pointer = try tree.pointer(at: .chunk(index))
    if pointer.isHole { return nil }
    let place = min(index, 1)
    if let cached = cachedChunks[place], cached.tag == pointer.tag { return cached.plain }
    let plain = cachedChunks[place].take()?.plain ?? SecretBytes(count: BlockPosition.chunkSize)
    try blocks.read([pointer], from: .chunk(index), into: plain.bytes)
    cachedChunks[place] = (pointer.tag, plain)
    return plain
  }

  private func copyOfChunk(_ index: Int) throws(SecureStoreError) -> SecretBytes {
    let copy = SecretBytes(count: BlockPosition.chunkSize)
    if let plain = try plainChunk(index) { copy.bytes.copyMemory(from: UnsafeRawBufferPointer(plain.bytes)) }
    return copy
  }

  private func writeSome(_ bytes: UnsafeRawBufferPointer, at offset: Int) throws(SecureStoreError) -> Int {
    let (index, start) = offset.quotientAndRemainder(dividingBy: BlockPosition.chunkSize)
    if start == 0, case let count = try writeRun(bytes, fromChunk: index), count > 0 { return count }
    let count = min(bytes.count, BlockPosition.chunkSize - start)
    if dirtyChunk?.index != index {
      try writeDirtyChunk()
      dirtyChunk = (index, count == BlockPosition.chunkSize ? SecretBytes(count: count) : try copyOfChunk(index))
    }
    dirtyChunk?.plain.bytes.part(from: start, count: count).copyMemory(from: bytes.part(from: 0, count: count))
    grow(to: offset + count)
    return count
  }

  /// Encrypts whole chunks straight from `bytes`, as far as their slots are unused. A slot with an uncommitted version
  /// is overwritten only from `dirtyChunk`, which still has the content if that write is cut short.
  private func writeRun(_ bytes: UnsafeRawBufferPointer, fromChunk index: Int) throws(SecureStoreError) -> Int {
    let backingFile = try tree.freeBackingFile(at: .chunk(index))
    var count = 0
    while count < min(Self.maxRunLength, bytes.count / BlockPosition.chunkSize) {
      let position = BlockPosition.chunk(index + count)
      let current = try tree.pointer(at: position)
      guard count == 0 || position.adjoinsPrevious, position.index != dirtyChunk?.index,
        current.isHole || current.backingFile != backingFile,
        try tree.freeBackingFile(at: position) == backingFile
      else { break }
      count += 1
    }
    guard count > 0 else { return 0 }
    let pointers = try blocks.write(
      bytes.part(from: 0, count: count * BlockPosition.chunkSize), from: .chunk(index), on: backingFile)
    grow(to: (index + count) * BlockPosition.chunkSize)
    for (index, pointer) in zip(index..., pointers) { try tree.set(pointer, at: .chunk(index)) }
    return count * BlockPosition.chunkSize
  }

  private func writeDirtyChunk() throws(SecureStoreError) {
    guard let (index, plain) = dirtyChunk else { return }
    let position = BlockPosition.chunk(index)
    let used = min(BlockPosition.chunkSize, size - index * BlockPosition.chunkSize)
    let pages = plain.bytes.part(
      from: 0, count: (used + BlockPosition.pageSize - 1) / BlockPosition.pageSize * BlockPosition.pageSize)
    try tree.set(
      blocks.write(UnsafeRawBufferPointer(pages), from: position, on: tree.freeBackingFile(at: position))[0],
      at: position)
    dirtyChunk = nil
  }
}

extension FileContent {
  func write(_ data: Data, at offset: Int) throws(SecureStoreError) {
    try data.withUnsafeBytes { bytes in Result { () throws(SecureStoreError) in try write(bytes, at: offset) } }.get()
  }
}
