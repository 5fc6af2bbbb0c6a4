import CFiles
import Glibc

/// An open file or folder of the operating system.
final class HostFile: Sendable {
  let path: String
  let descriptor: Int32
  /// The error from opening it for writing, if it could be opened only for reading, like a backup on a read-only disk.
  private let writeErrno: Int32?

  private init(path: String, opened: Int32, writeErrno: Int32? = nil) throws(SecureStoreError) {
    // In a program whose standard streams are closed, whatever it printed would land in the store.
    let isStandard = (0...STDERR_FILENO).contains(opened)
    let descriptor = isStandard ? fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : opened
    let code = errno
    if isStandard { close(opened) }
    guard descriptor >= 0 else { throw SecureStoreError(code: code, failingTo: "open \(path)") }
    self.path = path
    self.descriptor = descriptor
    self.writeErrno = writeErrno
  }

  /// Opens a file, or returns nil if it doesn't exist.
  static func existing(_ path: String) throws(SecureStoreError) -> HostFile? {
    let flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK
    let opened = open(path, O_RDWR | flags)
    let code = errno
    if opened >= 0 { return try HostFile(path: path, opened: opened) }
    if code == ENOENT || code == ENOTDIR { return nil }
    guard code == EROFS || code == EACCES else { throw SecureStoreError(code: code, failingTo: "open \(path)") }
    return try HostFile(path: path, opened: open(path, O_RDONLY | flags), writeErrno: code)
  }

  /// Creates a file, or opens an existing one without truncating it.
  static func creating(_ path: String) throws(SecureStoreError) -> HostFile {
    try HostFile(path: path, opened: open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0o600))
  }

  static func folder(_ path: String) throws(SecureStoreError) -> HostFile {
    try HostFile(path: path, opened: open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC))
  }

  deinit { close(descriptor) }

  var status: stat? {
    var status = stat()
    return fstat(descriptor, &status) == 0 ? status : nil
  }

  var isUnlinked: Bool { status?.st_nlink == 0 }

  func checkWritable() throws(SecureStoreError) {
    if let writeErrno { throw SecureStoreError(code: writeErrno, failingTo: "write \(path)") }
  }

  /// Reads into `buffer`, and returns the count, which is short only at the end of the file.
  func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int) throws(SecureStoreError) -> Int {
    var done = 0
    while done < buffer.count {
      let count = pread(descriptor, buffer.baseAddress?.advanced(by: done), buffer.count - done, offset + done)
      if count == 0 { break }
      guard count > 0 || errno == EINTR else { throw SecureStoreError(failingTo: "read \(path)") }
      done += max(count, 0)
    }
    return done
  }

  func firstBytes(_ count: Int) throws(SecureStoreError) -> [UInt8] {
    let buffer = UnsafeMutableRawBufferPointer.allocate(byteCount: count, alignment: 1)
    defer { buffer.deallocate() }
    return Array(buffer.part(from: 0, count: try read(into: buffer, at: 0)))
  }

  /// Whether the file begins with `bytes`. It allocates nothing for a short prefix, since every statement asks.
  func starts(with bytes: [UInt8]) throws(SecureStoreError) -> Bool {
    try withUnsafeTemporaryAllocation(byteCount: bytes.count, alignment: 1) { buffer in
      Result { () throws(SecureStoreError) in
        guard try read(into: buffer, at: 0) == bytes.count, let start = buffer.baseAddress else { return false }
        return memcmp(start, bytes, bytes.count) == 0
      }
    }.get()
  }

  func write(_ bytes: UnsafeRawBufferPointer, at offset: Int) throws(SecureStoreError) {
    try checkWritable()
    var done = 0
    while done < bytes.count {
      let count = pwrite(descriptor, bytes.baseAddress?.advanced(by: done), bytes.count - done, offset + done)
      guard count >= 0 || errno == EINTR else { throw SecureStoreError(failingTo: "write \(path)") }
      done += max(count, 0)
    }
  }

  /// Writes whole pages with `O_DIRECT`. If the file system refuses that or takes only a part, it writes them in the
  /// usual way, which also names the error. Nobody else may use the descriptor meanwhile.
  func writeBypassingCache(_ bytes: UnsafeRawBufferPointer, at offset: Int) throws(SecureStoreError) {
    let flags = fcntl(descriptor, F_GETFL)
    let isDirect = fcntl(descriptor, F_SETFL, flags | __O_DIRECT) == 0
    let count = isDirect ? pwrite(descriptor, bytes.baseAddress, bytes.count, offset) : 0
    _ = fcntl(descriptor, F_SETFL, flags)
    if count != bytes.count { try write(bytes, at: offset) }
  }

  func write(firstBytes bytes: [UInt8]) throws(SecureStoreError) {
    try bytes.withUnsafeBufferPointer { bytes throws(SecureStoreError) in
      try write(UnsafeRawBufferPointer(bytes), at: 0)
    }
  }

  /// Overwrites the file's content with zeros, up to `limit` bytes, and synchronises it.
  func overwriteWithZeros(upTo limit: Int) throws(SecureStoreError) {
    try write(firstBytes: Array(repeating: 0, count: min(status?.st_size ?? 0, limit)))
    try synchronize()
  }

  func synchronize() throws(SecureStoreError) {
    guard fdatasync(descriptor) == 0 else { throw SecureStoreError(failingTo: "synchronise \(path)") }
  }

  /// Truncates the file if it is longer than `size`. This only saves space, so a failure doesn't matter.
  func shorten(to size: Int) {
    if let status, status.st_size > size { ftruncate(descriptor, size) }
  }

  /// Reserves disk space and leaves the size alone, so that no backup copies it. Not every file system can.
  func allocate(_ count: Int) {
    if let status, status.st_blocks * 512 < count { fallocate(descriptor, FALLOC_FL_KEEP_SIZE, 0, Int64(count)) }
  }
}
