import FoundationEssentials
import Glibc
public import SallyportSecureStore

/// A file to upload, or to download to.
public enum FileLocation: Sendable {
  /// A path in the plain file system.
  case path(String)
  /// A path in a secure store, which must be unlocked. The file is encrypted as it is written.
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

  // The members below block.

  /// Whether a file may be moved onto this path. A device, a pipe or a link must be written to instead.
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

  /// Opens the file for appending. It creates the file if that is missing, and truncates it to `length`.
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

  /// Removes the file, if there is one.
  func remove() throws {
    switch self {
    case .path(let path): if unlink(path) < 0, errno != ENOENT { try PlainFile.check(-1, path) }
    case .secure(let path, let store): _ = try unlessMissing { try store.removeItem(at: path) }
    }
  }

  /// Moves the file, and replaces one that is at the destination.
  func move(to destination: FileLocation) throws {
    switch (self, destination) {
    case (.path(let path), .path(let other)): try PlainFile.check(rename(path, other), other)
    case (.secure(let path, let store), .secure(let other, _)):
      try store.moveItem(at: path, to: other, replacing: true)
    default: throw ClientError(.localError, "a file can't be moved into or out of a store")
    }
  }
}
