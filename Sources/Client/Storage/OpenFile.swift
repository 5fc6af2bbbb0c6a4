import FoundationEssentials
import Glibc
import SallyportSecureStore
import SallyportTransport

/// A file that is open for an upload or a download. Its calls block, and it is closed when it is released.
protocol OpenFile: Sendable {
  /// The size that the file had when it was opened. It is nil for a file without one, such as a pipe.
  var size: Int? { get }
  /// Reads up to `limit` bytes, and returns nil at the end.
  func read(_ limit: Int) throws -> Data?
  func append(_ data: Data) throws
  func synchronize() throws
  /// Lets the next writer open the file at once, since the thread of the last blocking call may hold this object a
  /// moment longer.
  func stopWriting()
}

struct SecureFile: OpenFile {
  let size: Int?
  private let handle: SecureFileHandle

  init(_ handle: SecureFileHandle) throws {
    self.handle = handle
    size = try handle.seekToEnd()
    try handle.seek(toOffset: 0)
  }

  func read(_ limit: Int) throws -> Data? {
    let data = try handle.read(upToCount: limit)
    return data.isEmpty ? nil : data
  }

  func append(_ data: Data) throws { try handle.write(data) }
  func synchronize() throws { try handle.synchronize() }
  func stopWriting() { try? handle.close() }
}

final class PlainFile: OpenFile {
  let descriptor: Int32
  let size: Int?
  private let path: String

  init(_ path: String, flags: Int32) throws {
    self.path = path
    descriptor = try Self.check(open(path, flags | O_CLOEXEC, 0o666), path)
    var status = stat()
    size = fstat(descriptor, &status) == 0 && status.st_mode & S_IFMT == S_IFREG ? status.st_size : nil
  }

  deinit {
    close(descriptor)
  }

  @discardableResult static func check<Result: SignedInteger>(_ result: Result, _ path: String) throws -> Result {
    guard result < 0 else { return result }
    let cause = SystemError.last
    throw ClientError(.localError, "cannot use \(path.debugDescription): \(cause)")
  }

  func read(_ limit: Int) throws -> Data? {
    var data = Data(count: limit)
    data.count = try data.withUnsafeMutableBytes {
      try Self.check(Glibc.read(descriptor, $0.baseAddress, $0.count), path)
    }
    return data.isEmpty ? nil : data
  }

  func append(_ data: Data) throws {
    var rest = data
    while !rest.isEmpty {
      rest = rest.dropFirst(
        try rest.withUnsafeBytes { try Self.check(write(descriptor, $0.baseAddress, $0.count), path) })
    }
  }

  func synchronize() throws {
    try Self.check(fsync(descriptor), path)
  }

  func stopWriting() {
    flock(descriptor, LOCK_UN)
  }
}
