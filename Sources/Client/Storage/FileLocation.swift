import FoundationEssentials
import Glibc
public import SallyportSecureStore
import SallyportTransport

/// A file to upload, or to download to.
public enum FileLocation: Sendable {
  /// In the plain file system.
  case path(String)
  case secure(String, in: SecureStore)

  func adding(_ suffix: String) -> FileLocation {
    switch self {
    case .path(let path): .path(path + suffix)
    case .secure(let path, let store): .secure(path + suffix, in: store)
    }
  }

  func isSame(as other: FileLocation) -> Bool {
    switch (self, other) {
    case (.path(let path), .path(let other)): path == other
    case (.secure(let path, let store), .secure(let other, let otherStore)):
      store === otherStore && path.split(separator: "/") == other.split(separator: "/")
    default: false
    }
  }

  var contention: ClientError {
    switch self {
    case .path(let path), .secure(let path, _):
      ClientError(.localError, "another download is writing to \(path.debugDescription)")
    }
  }

  // These block.

  /// False for a device, a pipe or a link, which must be written to and not have a file moved onto it.
  var isReplaceable: Bool {
    guard case .path(let path) = self else { return true }
    var status = stat()
    return lstat(path, &status) < 0 || status.st_mode & S_IFMT == S_IFREG
  }

  func openForReading() throws -> any OpenFile {
    switch self {
    case .path(let path): try PlainFile(path, flags: O_RDONLY)
    case .secure(let path, let store): try SecureFile(store.openFile(at: path))
    }
  }

  /// Makes it if it is missing, and cuts it off after `length`.
  func openForWriting(keeping length: Int) throws -> any OpenFile {
    switch self {
    case .path(let path):
      let file = try PlainFile(path, flags: O_WRONLY | O_CREAT | O_APPEND)
      guard file.size != nil else { return file }
      guard flock(file.descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK, file.size ?? 0 >= length else {
        throw contention
      }
      try PlainFile.check(ftruncate(file.descriptor, length), path)
      return file
    case .secure(let path, let store):
      let handle = try store.openFile(at: path, mode: .appending, creating: true)
      guard try handle.seekToEnd() >= length else { throw contention }
      try handle.truncate(atOffset: length)
      return try SecureFile(handle)
    }
  }

  func write(_ data: Data) throws {
    let file = try openForWriting(keeping: 0)
    try file.append(data)
    try file.synchronize()
  }

  /// It is no error if it is missing.
  func remove() throws {
    switch self {
    case .path(let path): if unlink(path) < 0, errno != ENOENT { try PlainFile.check(-1, path) }
    case .secure(let path, let store): _ = try unlessMissing { try store.removeItem(at: path) }
    }
  }

  /// In place of a file that is there.
  func move(to destination: FileLocation) throws {
    switch (self, destination) {
    case (.path(let path), .path(let other)): try PlainFile.check(rename(path, other), other)
    case (.secure(let path, let store), .secure(let other, _)):
      try store.moveItem(at: path, to: other, replacing: true)
    default: throw ClientError(.localError, "a file can't be moved into or out of a store")
    }
  }
}

/// Its calls block. It is closed when it is let go of.
protocol OpenFile: Sendable {
  /// When it was opened. Nil for what has none, such as a pipe.
  var size: Int? { get }
  /// Nil at the end.
  func read(_ limit: Int) throws -> Data?
  func append(_ data: Data) throws
  func synchronize() throws
}

private struct SecureFile: OpenFile {
  let size: Int?
  private let handle: SecureFileHandle

  init(_ handle: SecureFileHandle) throws {
    (self.handle, size) = (handle, try handle.seekToEnd())
    try handle.seek(toOffset: 0)
  }

  func read(_ limit: Int) throws -> Data? {
    let data = try handle.read(upToCount: limit)
    return data.isEmpty ? nil : data
  }

  func append(_ data: Data) throws { try handle.write(data) }
  func synchronize() throws { try handle.synchronize() }
}

private final class PlainFile: OpenFile {
  let descriptor: Int32
  let size: Int?
  private let path: String

  init(_ path: String, flags: Int32) throws {
    (self.path, descriptor) = (path, try Self.check(open(path, flags | O_CLOEXEC, 0o666), path))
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
}
