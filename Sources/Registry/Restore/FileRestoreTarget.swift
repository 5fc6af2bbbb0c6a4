import Glibc
import SallyportCrypto

/// An SQLite registry that a restore replaces, by renaming the working copy over it.
final class FileRestoreTarget: RestoreTarget {
  let workingCopy: String
  let owner: FileOwner
  /// The registry's path without symbolic links, so that a link to it stays one.
  private let path: String
  private let isDryRun: Bool
  /// How far the registry had got when the restore began.
  private var position: RegistryPosition?

  private var inUse: RegistryError { RegistryError("the registry \(path) is in use; stop its gateway first") }

  init(path given: String, isDryRun: Bool) {
    let resolved = realpath(given, nil)
    defer { free(resolved) }
    path = resolved.map { String(cString: $0) } ?? given
    self.isDryRun = isDryRun
    owner = FileOwner(ofFileAt: given)
    let hasFolder = !isDryRun || access(path.folder, F_OK) == 0
    workingCopy = hasFolder ? "\(path).\(randomText(count: 8)).partial" : Self.temporaryFile()
  }

  func inspect(for backup: String) throws -> RegistryPosition? {
    guard !isSameFile(as: backup) else { throw RegistryError("\(backup) is the registry itself; name a backup") }
    if !isDryRun {
      for slash in path.indices where path[slash] == "/" { mkdir(String(path[..<slash]), 0o700) }
      try checkIsUnused()
    }
    // A connection that may write would change the file when it closes, even if the restore is then refused.
    position = owner.act { try? RegistryPosition(of: SQLite(path: path, isReadOnly: true)) }
    return position
  }

  func replace(at time: Int) throws -> String? {
    try checkIsUnused()
    return try owner.act {
      let database = try? SQLite(path: path)
      defer { withExtendedLifetime(database) {} }
      guard database?.lockExclusively() != false else { throw inUse }
      guard database.flatMap({ try? RegistryPosition(of: $0) }) == position else {
        throw RegistryError("the registry \(path) was written to during the restore; stop its gateway, and try again")
      }
      // The old file is then whole without its log, wherever a crash stops what follows.
      try? database?.execute(script: "PRAGMA wal_checkpoint(TRUNCATE)")
      let kept = access(path, F_OK) == 0 ? "\(path).replaced-\(Self.suffix(at: time))" : nil
      if let kept { try keepOldRegistry(as: kept) }
      // SQLite would apply the old log to the new file.
      for suffix in ["-wal", "-shm", "-journal"] where unlink(path + suffix) != 0 && errno != ENOENT {
        throw RegistryError.system("remove", path + suffix)
      }
      syncFolder()
      guard rename(workingCopy, path) == 0 else { throw RegistryError.system("replace", path) }
      syncFolder()
      return kept
    }
  }

  /// Throws if a process has the registry open. SQLite could not tell that of a file which is missing or damaged.
  private func checkIsUnused() throws(RegistryError) {
    guard ![path, path + "-shm"].contains(where: Self.isLocked) else { throw inUse }
  }

  /// Gives the old registry a second name, so that its own name is never without a file.
  private func keepOldRegistry(as kept: String) throws(RegistryError) {
    for suffix in ["", "-wal"] {
      var status = stat()
      guard stat(path + suffix, &status) == 0, suffix.isEmpty || status.st_size > 0 else { continue }
      guard link(path + suffix, kept + suffix) != 0 else { continue }
      // The file system has no hard links, or the file is not the owner's.
      guard rename(path + suffix, kept + suffix) == 0 else { throw .system("keep the old registry as", kept) }
    }
  }

  private func syncFolder() {
    let descriptor = open(path.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
    fsync(descriptor)
    close(descriptor)
  }

  private func isSameFile(as other: String) -> Bool {
    var own = stat()
    var others = stat()
    return stat(path, &own) == 0 && stat(other, &others) == 0 && own.st_dev == others.st_dev
      && own.st_ino == others.st_ino
  }

  /// Whether another process holds a lock on any part of a file.
  private static func isLocked(_ path: String) -> Bool {
    let descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
    guard descriptor >= 0 else { return false }
    defer { close(descriptor) }
    var lock = flock()
    lock.l_type = Int16(F_WRLCK)
    return fcntl(descriptor, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK
  }
}
