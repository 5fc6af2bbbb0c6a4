import CSQLite

/// SQLite's five levels of locking, on three bytes of the database's file.
struct SQLLock {
  let file: HostFile
  private(set) var level: Int32 = SQLITE_LOCK_NONE

  init(_ file: HostFile) {
    self.file = file
  }

  /// Raises the lock to `wanted`. Returns false if another connection holds a conflicting lock.
  mutating func raise(to wanted: Int32) throws(SecureStoreError) -> Bool {
    guard wanted > level else { return true }
    switch wanted {
    case SQLITE_LOCK_SHARED:
      // A writer that waits for the readers to leave holds this byte, and so keeps new ones out.
      guard try !file.isLocked(byte: LockByte.pending, against: .shared) else { return false }
      guard try file.tryLock(byte: LockByte.shared, .shared) else { return false }
    case SQLITE_LOCK_RESERVED:
      guard try file.tryLock(byte: LockByte.reserved, .exclusive) else { return false }
    default:
      guard try file.tryLock(byte: LockByte.pending, .exclusive) else { return false }
      level = SQLITE_LOCK_PENDING
      guard try file.tryLock(byte: LockByte.shared, .exclusive) else { return false }
    }
    level = wanted
    return true
  }

  mutating func lower(to wanted: Int32) {
    guard wanted < level else { return }
    if wanted == SQLITE_LOCK_NONE {
      file.unlock(byte: LockByte.shared)
    } else {
      _ = try? file.tryLock(byte: LockByte.shared, .shared)
    }
    if level > SQLITE_LOCK_SHARED {
      file.unlock(byte: LockByte.pending)
      file.unlock(byte: LockByte.reserved)
    }
    level = wanted
  }
}
