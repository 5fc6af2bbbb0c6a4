import SallyportCrypto

/// A file's bytes: a committed version, and the changes made since. A write that fails spoils nothing that an earlier
/// one wrote, so after a full disk the caller can carry on.
final class FileContent {
  private typealias Chunk = (index: Int, plain: SecretBytes)
  /// The most chunks in one system call. More would push each other out of the processor's cache.
  private static let longestRun = 16

  private(set) var size: Int
  private(set) var modified: Int
  private let blocks: BlockStore
  private let tree: BlockTree
  /// Newer than what is on disk. Small writes gather here.
  private var edited: Chunk?
  /// The last chunk of which a part was read.
  private var recent: (tag: OneTimeCipher.Tag, plain: SecretBytes)?

  init(_ root: FileRoot, in blocks: BlockStore) {
    size = root.size
    modified = root.modified
    self.blocks = blocks
    tree = BlockTree(root, in: blocks, changing: BlockTree(root, in: blocks))
  }

  /// Gives less than was asked for only at the end.
  func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int) throws(SecureStoreError) -> Int {
    let count = max(0, min(buffer.count, size - offset))
    var done = 0
    while done < count {
      try tree.shedNodes(mayWrite: false)
      done += try readSome(into: buffer.part(from: done, count: count - done), at: offset + done)
    }
    return count
  }

  /// The first offset from `offset` on that is not in a hole, or else the size.
  func skippingHoles(from offset: Int) throws(SecureStoreError) -> Int {
    var index = offset / Place.chunkSize
    while index * Place.chunkSize < size, edited?.index != index {
      try tree.shedNodes(mayWrite: false)
      let holes = try tree.holeCount(from: index)
      if holes == 0 { break }
      index = if let edited, edited.index > index { min(edited.index, index + holes) } else { index + holes }
    }
    return min(size, max(offset, index * Place.chunkSize))
  }

  func write(_ bytes: UnsafeRawBufferPointer, at offset: Int) throws(SecureStoreError) {
    try Self.checkRoom(for: bytes.count, at: offset)
    modified = microsecondsNow()
    var done = 0
    while done < bytes.count {
      try tree.shedNodes(mayWrite: true)
      done += try writeSome(bytes.part(from: done, count: bytes.count - done), at: offset + done)
    }
  }

  func truncate(to newSize: Int) throws(SecureStoreError) {
    try Self.checkRoom(for: 0, at: newSize)
    modified = microsecondsNow()
    guard newSize < size else { return grow(to: newSize) }
    let (index, kept) = newSize.quotientAndRemainder(dividingBy: Place.chunkSize)
    // What is cut off must read as zeros if the file grows again.
    let tail = kept > 0 ? try copyOfChunk(index) : nil
    if let edited, edited.index < index { try writeEdited() }
    try tree.shrink(toChunks: Place.chunkCount(forSize: newSize))
    tail?.bytes.part(from: kept, count: Place.chunkSize - kept).fillWithZeros()
    size = newSize
    edited = tail.map { (index, $0) }
  }

  /// Writes all that is only in memory, and gives the root that would commit it.
  func flush() throws(SecureStoreError) -> FileRoot {
    try writeEdited()
    return FileRoot(size: size, modified: modified, top: try tree.flush())
  }

  private static func checkRoom(for count: Int, at offset: Int) throws(SecureStoreError) {
    guard offset <= Place.largestFile - count else {
      throw SecureStoreError(.tooLarge, "a file can hold at most 1 TiB")
    }
  }

  private func grow(to end: Int) {
    size = max(size, end)
    tree.grow(toChunks: Place.chunkCount(forSize: size))
  }

  private func readSome(into buffer: UnsafeMutableRawBufferPointer, at offset: Int) throws(SecureStoreError) -> Int {
    let (index, start) = offset.quotientAndRemainder(dividingBy: Place.chunkSize)
    var run: [BlockPointer] = []
    while start == 0, run.count < min(Self.longestRun, buffer.count / Place.chunkSize) {
      let place = Place.chunk(index + run.count)
      let pointer = try tree.pointer(at: place)
      guard place.index != edited?.index, pointer.byteCount == Place.chunkSize,
        run.isEmpty || (place.adjoinsPrevious && pointer.side == run[0].side)
      else { break }
      run.append(pointer)
    }
    let part = buffer.part(
      from: 0, count: run.isEmpty ? min(buffer.count, Place.chunkSize - start) : run.count * Place.chunkSize)
    if !run.isEmpty {
      try blocks.read(run, from: .chunk(index), into: part)
    } else if let plain = try plainChunk(index) {
      part.copyMemory(from: UnsafeRawBufferPointer(plain.bytes.part(from: start, count: part.count)))
    } else {
      part.fillWithZeros()
    }
    return part.count
  }

  /// Nil for a hole. Either `edited` or `recent` keeps the result alive.
  private func plainChunk(_ index: Int) throws(SecureStoreError) -> SecretBytes? {
    if let edited, edited.index == index { return edited.plain }
    let pointer = try tree.pointer(at: .chunk(index))
    if pointer.isHole { return nil }
    if let recent, recent.tag == pointer.tag { return recent.plain }
    let plain = SecretBytes(count: Place.chunkSize)
    try blocks.read([pointer], from: .chunk(index), into: plain.bytes)
    recent = (pointer.tag, plain)
    return plain
  }

  private func copyOfChunk(_ index: Int) throws(SecureStoreError) -> SecretBytes {
    let copy = SecretBytes(count: Place.chunkSize)
    if let plain = try plainChunk(index) { copy.bytes.copyMemory(from: UnsafeRawBufferPointer(plain.bytes)) }
    return copy
  }

  private func writeSome(_ bytes: UnsafeRawBufferPointer, at offset: Int) throws(SecureStoreError) -> Int {
    let (index, start) = offset.quotientAndRemainder(dividingBy: Place.chunkSize)
    if start == 0, case let count = try writeRun(bytes, fromChunk: index), count > 0 { return count }
    let count = min(bytes.count, Place.chunkSize - start)
    if edited?.index != index {
      try writeEdited()
      edited = (index, count == Place.chunkSize ? SecretBytes(count: count) : try copyOfChunk(index))
    }
    edited?.plain.bytes.part(from: start, count: count).copyMemory(from: bytes.part(from: 0, count: count))
    grow(to: offset + count)
    return count
  }

  /// Encrypts whole chunks straight from `bytes`, as far as their slots are unused. A slot with an uncommitted version
  /// is overwritten only from `edited`, which still has the content if that write is cut short.
  private func writeRun(_ bytes: UnsafeRawBufferPointer, fromChunk index: Int) throws(SecureStoreError) -> Int {
    let side = try tree.freeSide(at: .chunk(index))
    var count = 0
    while count < min(Self.longestRun, bytes.count / Place.chunkSize) {
      let place = Place.chunk(index + count)
      let current = try tree.pointer(at: place)
      guard count == 0 || place.adjoinsPrevious, place.index != edited?.index, current.isHole || current.side != side,
        try tree.freeSide(at: place) == side
      else { break }
      count += 1
    }
    guard count > 0 else { return 0 }
    let pointers = try blocks.write(bytes.part(from: 0, count: count * Place.chunkSize), from: .chunk(index), on: side)
    grow(to: (index + count) * Place.chunkSize)
    for (index, pointer) in zip(index..., pointers) { try tree.set(pointer, at: .chunk(index)) }
    return count * Place.chunkSize
  }

  private func writeEdited() throws(SecureStoreError) {
    guard let (index, plain) = edited else { return }
    let place = Place.chunk(index)
    let used = min(Place.chunkSize, size - index * Place.chunkSize)
    let pages = plain.bytes.part(from: 0, count: (used + Place.pageSize - 1) / Place.pageSize * Place.pageSize)
    try tree.set(blocks.write(UnsafeRawBufferPointer(pages), from: place, on: tree.freeSide(at: place))[0], at: place)
    edited = nil
  }
}
