import Glibc

/// Encrypted blocks that wait to be appended to a backing file in one write that bypasses the page cache.
///
/// Filling the page cache takes the kernel more CPU time than the encryption takes. The buffer only ever covers space
/// beyond the file's end, so the zeros with which it fills a gap overwrite nothing.
final class AppendBuffer {
  /// The size of a huge page, which the kernel hands to the disk as one piece.
  private static let capacity = 2 << 20

  /// The part of the file that the buffer holds.
  private(set) var range: Range<Int> = 0..<0
  private let file: HostFile
  /// Twice the capacity, so that an aligned huge page fits. The rest is never touched.
  private let mapping: UnsafeMutableRawPointer
  private let memory: UnsafeMutableRawBufferPointer

  /// Returns nil if there is no memory for it.
  init?(for file: HostFile) {
    guard let mapping = mmap(nil, 2 * Self.capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
      mapping != MAP_FAILED
    else { return nil }
    self.file = file
    self.mapping = mapping
    let padding = -Int(bitPattern: mapping) & (Self.capacity - 1)
    memory = UnsafeMutableRawBufferPointer(start: mapping + padding, count: Self.capacity)
    madvise(memory.baseAddress, Self.capacity, MADV_HUGEPAGE)
  }

  deinit { munmap(mapping, 2 * Self.capacity) }

  /// Returns the memory to fill for a part of the file, or nil if the caller must write that part to the file itself.
  func space(for part: Range<Int>) throws(SecureStoreError) -> UnsafeMutableRawBufferPointer? {
    guard part.upperBound > range.lowerBound else { return nil }
    if !canHold(part) {
      try flush()
      guard part.count <= Self.capacity, let size = file.status?.st_size, part.lowerBound >= size else { return nil }
      range = part
    }
    if part.lowerBound > range.upperBound { bytes(of: range.upperBound..<part.lowerBound).fillWithZeros() }
    range = range.lowerBound..<max(range.upperBound, part.upperBound)
    return bytes(of: part)
  }

  /// Reads as the file would if the buffer had been written.
  func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int) throws(SecureStoreError) -> Int {
    let held = (offset..<offset + buffer.count).clamped(to: range)
    guard !held.isEmpty else { return try file.read(into: buffer, at: offset) }
    let before = buffer.part(from: 0, count: held.lowerBound - offset)
    buffer.part(from: before.count, count: held.count).copyMemory(from: UnsafeRawBufferPointer(bytes(of: held)))
    return try file.read(into: before, at: offset) + held.count
  }

  /// Writes the buffer to the file. If that fails, it keeps its content for another attempt.
  func flush() throws(SecureStoreError) {
    guard !range.isEmpty else { return }
    try file.writeBypassingCache(UnsafeRawBufferPointer(bytes(of: range)), at: range.lowerBound)
    range = 0..<0
  }

  /// Drops what lies beyond the end of a file that has been cut, since a full disk may have no room for it.
  func discard(from end: Int) {
    range = end > range.lowerBound ? range.clamped(to: 0..<end) : 0..<0
  }

  /// Whether `part` fits. A gap before it may be the place of nodes, but not a chunk that is a hole and takes no room.
  private func canHold(_ part: Range<Int>) -> Bool {
    !range.isEmpty && part.lowerBound >= range.lowerBound
      && part.lowerBound - range.upperBound < BlockPosition.chunkSize
      && part.upperBound - range.lowerBound <= Self.capacity
  }

  private func bytes(of part: Range<Int>) -> UnsafeMutableRawBufferPointer {
    memory.part(from: part.lowerBound - range.lowerBound, count: part.count)
  }
}
