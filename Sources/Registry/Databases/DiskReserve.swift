import CSQLite
import Glibc

/// The disk space that an SQLite registry holds back, so that it can free room and shut somebody out on a full disk.
///
/// Every write goes to the write-ahead log first, so that file is kept at a size that holds any small transaction. What
/// else such a write needs comes out of a file of zeros beside the database. The files' sizes are the only state, so
/// two processes share one reserve.
struct DiskReserve {
  /// The size of the reserve's own file, and the least size of the log.
  static let size = 4 << 20
  /// The space that is released at a time. It is small, since another program may take what SQLite does not.
  private static let step = 128 << 10

  private let database: String
  private var path: String { database + "-reserve" }
  private var logPath: String { database + "-wal" }

  init(beside database: String) {
    self.database = database
  }

  /// The bytes in the reserve's own file.
  var available: Int { Self.size(ofFile: path) }
  var databaseSize: Int { Self.size(ofFile: database) }

  /// The bytes that are free on the disk, or nil if the system does not say.
  var freeSpace: Int? {
    var disk = statvfs()
    guard statvfs(database, &disk) == 0, disk.f_blocks > 0 else { return nil }
    return Int(clamping: disk.f_bavail &* disk.f_frsize)
  }

  /// Takes back as much of the reserve as the disk has room for. Returns false if room is lacking for all of it.
  @discardableResult func refill() -> Bool {
    extendLog()
    guard available < Self.size else { return true }
    let descriptor = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0o600)
    guard descriptor >= 0 else { return !Self.meansNoRoom(errno) }
    defer { close(descriptor) }
    for offset in stride(from: available, to: Self.size, by: Self.step) {
      let status = posix_fallocate(descriptor, offset, min(Self.step, Self.size - offset))
      guard status == 0 else { return !Self.meansNoRoom(status) }
    }
    return true
  }

  /// Gives a part of the reserve back to the file system. Returns false if a write of this priority may have no more.
  func release(for priority: WritePriority) -> Bool {
    let kept =
      switch priority {
      case .ordinary: Int.max
      case .freeingRoom: Self.size / 2
      case .shuttingOut: 0
      }
    let held = available
    return held > kept && truncate(path, max(kept, held - Self.step)) == 0
  }

  static func meansNoRoom(_ code: Int32) -> Bool {
    code == ENOSPC || code == EDQUOT
  }

  /// Extends the log with zeros, which SQLite reads as its end. SQLite holds no lock on this file that closing a
  /// descriptor would drop.
  private func extendLog() {
    guard Self.size(ofFile: logPath) < Self.size else { return }
    let descriptor = open(logPath, O_WRONLY | O_NOFOLLOW | O_CLOEXEC)
    guard descriptor >= 0 else { return }
    _ = shim_fallocate(descriptor, Self.size)
    close(descriptor)
  }

  private static func size(ofFile path: String) -> Int {
    var status = stat()
    return lstat(path, &status) == 0 ? status.st_size : 0
  }
}
