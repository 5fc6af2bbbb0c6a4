import Glibc

/// The account that a gateway's files belong to. Root acts as that account in the gateway's folders, so what it makes
/// there is the gateway's own, and a link that the account has placed there leads to nothing that it could not write.
package struct FileOwner {
  /// The account of this process.
  static var current: FileOwner { FileOwner(user: geteuid(), group: getegid()) }

  private let user: uid_t
  private let group: gid_t

  /// Runs `body` as this owner if the process is root's, and otherwise as it is.
  package func act<Result, Failure>(_ body: () throws(Failure) -> Result) throws(Failure) -> Result {
    guard geteuid() == 0, user != 0 else { return try body() }
    let ownGroup = getegid()
    defer {
      _ = seteuid(0)
      _ = setegid(ownGroup)
    }
    _ = setegid(group)
    _ = seteuid(user)
    return try body()
  }
}

extension FileOwner {
  /// Finds the owner of a file's folder, or if that is root, of the file. A file that root has copied into the gateway's
  /// folder is still meant for the gateway.
  package init(ofFileAt path: String) {
    for candidate in [path.folder, path] {
      var status = stat()
      guard stat(candidate, &status) == 0, status.st_uid != 0 else { continue }
      self.init(user: status.st_uid, group: status.st_gid)
      return
    }
    self = .current
  }
}

extension String {
  /// The folder that this path is in.
  var folder: String { utf8.lastIndex(of: UInt8(ascii: "/")).map { String(Substring(utf8[...$0])) } ?? "." }
}

/// Copies a file into a new one, which only its owner can read.
func copyFile(_ source: String, to destination: String, as owner: FileOwner) throws(RegistryError) {
  let input = open(source, O_RDONLY | O_CLOEXEC)
  guard input >= 0 else { throw .system("read", source) }
  defer { close(input) }
  let output = try owner.act { () throws(RegistryError) in
    let descriptor = open(destination, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
    guard descriptor >= 0 else { throw .system("write in", destination.folder) }
    return descriptor
  }
  defer { close(output) }
  var block = [UInt8](repeating: 0, count: 1 << 20)
  while case let count = read(input, &block, block.count), count != 0 {
    guard count > 0 else { throw .system("read", source) }
    var rest = block[..<count]
    while !rest.isEmpty {
      let written = rest.withUnsafeBytes { write(output, $0.baseAddress, $0.count) }
      guard written > 0 else { throw .system("write in", destination.folder) }
      rest = rest.dropFirst(written)
    }
  }
  guard fsync(output) == 0 else { throw .system("write in", destination.folder) }
}

extension RegistryError {
  /// Returns the error of a system call that has just failed.
  static func system(_ verb: String, _ path: String) -> RegistryError {
    RegistryError("cannot \(verb) \(path): \(String(cString: strerror(errno)))")
  }
}
