import CSQLite

/// A file that SQLite has open.
final class SQLFile {
  /// The layout of the memory that SQLite sets aside for a file.
  struct Slot {
    var base: sqlite3_file
    var file: Unmanaged<SQLFile>
  }

  private let file: EncryptedFile
  private unowned(unsafe) let system: SQLFileSystem
  /// The database's lock. Nil for a temporary file, which is neither shared nor committed.
  private var lock: SQLLock?
  /// Whether the current version has been loaded under the lock that is held, which keeps others from committing.
  private var isCurrent = false

  init(_ file: EncryptedFile, lock: SQLLock?, in system: SQLFileSystem) {
    self.file = file
    self.lock = lock
    self.system = system
  }

  func install(in slot: UnsafeMutablePointer<sqlite3_file>?) {
    UnsafeMutableRawPointer(slot)?.initializeMemory(
      as: Slot.self, to: Slot(base: sqlite3_file(pMethods: Self.methods), file: .passRetained(self)))
  }

  private static func reference(_ slot: UnsafeMutablePointer<sqlite3_file>?) -> Unmanaged<SQLFile> {
    guard let slot else { preconditionFailure("SQLite lost its file") }
    return UnsafeRawPointer(slot).load(as: Slot.self).file
  }

  private static func at(_ slot: UnsafeMutablePointer<sqlite3_file>?) -> SQLFile {
    reference(slot).takeUnretainedValue()
  }

  /// The file's I/O methods. Version 1 has no shared memory or mapping, so SQLite uses neither.
  nonisolated(unsafe) private static let methods: UnsafePointer<sqlite3_io_methods> = {
    var methods = sqlite3_io_methods()
    methods.iVersion = 1
    methods.xClose = { slot in SQLFile.reference(slot).takeRetainedValue().unlock(to: SQLITE_LOCK_NONE) }
    methods.xRead = { SQLFile.at($0).read(into: UnsafeMutableRawBufferPointer(start: $1, count: Int($2)), at: Int($3)) }
    methods.xWrite = { SQLFile.at($0).write(UnsafeRawBufferPointer(start: $1, count: Int($2)), at: Int($3)) }
    methods.xTruncate = { SQLFile.at($0).truncate(to: Int($1)) }
    methods.xSync = { slot, _ in SQLFile.at(slot).commit() }
    methods.xFileSize = { SQLFile.at($0).fileSize(into: $1) }
    methods.xLock = { SQLFile.at($0).lock(to: $1) }
    methods.xUnlock = { SQLFile.at($0).unlock(to: $1) }
    // Asked only about a journal that was found on disk.
    methods.xCheckReservedLock = { _, _ in SQLITE_IOERR }
    methods.xFileControl = { SQLFile.at($0).control($1, argument: $2) }
    methods.xSectorSize = { _ in Int32(BlockPosition.pageSize) }
    methods.xDeviceCharacteristics = { _ in
      SQLITE_IOCAP_SAFE_APPEND | SQLITE_IOCAP_SEQUENTIAL | SQLITE_IOCAP_POWERSAFE_OVERWRITE
    }
    let table = UnsafeMutablePointer<sqlite3_io_methods>.allocate(capacity: 1)
    table.initialize(to: methods)
    return UnsafePointer(table)
  }()

  private func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int) -> Int32 {
    system.status { () throws(SecureStoreError) in
      let count = try reading { content throws(SecureStoreError) in try content.read(into: buffer, at: offset) }
      buffer.part(from: count, count: buffer.count - count).fillWithZeros()
      return count == buffer.count ? SQLITE_OK : shim_SQLITE_IOERR_SHORT_READ
    }
  }

  private func reading<Value>(_ body: (FileContent) throws(SecureStoreError) -> Value) throws(SecureStoreError) -> Value
  {
    let value = try file.reading(refreshing: !isCurrent, body)
    isCurrent = lock?.level != SQLITE_LOCK_NONE
    return value
  }

  private func write(_ bytes: UnsafeRawBufferPointer, at offset: Int) -> Int32 {
    change { content throws(SecureStoreError) in try content.write(bytes, at: offset) }
  }

  private func truncate(to size: Int) -> Int32 {
    change { content throws(SecureStoreError) in try content.truncate(to: size) }
  }

  private func change(_ body: (FileContent) throws(SecureStoreError) -> Void) -> Int32 {
    system.status { () throws(SecureStoreError) in
      try file.changing(timeout: system.timeout, body)
      return SQLITE_OK
    }
  }

  private func fileSize(into size: UnsafeMutablePointer<sqlite3_int64>?) -> Int32 {
    system.status { () throws(SecureStoreError) in
      size?.pointee = try reading { sqlite3_int64($0.size) }
      return SQLITE_OK
    }
  }

  private func commit() -> Int32 {
    system.status { () throws(SecureStoreError) in
      if lock != nil { try file.commit() }
      return SQLITE_OK
    }
  }

  private func lock(to level: Int32) -> Int32 {
    system.status { () throws(SecureStoreError) in try lock?.raise(to: level) == false ? SQLITE_BUSY : SQLITE_OK }
  }

  /// Lowers the lock, and discards uncommitted changes. Any that remain belong to a rollback that failed, as it may on
  /// a full disk.
  private func unlock(to level: Int32) -> Int32 {
    if lock != nil { file.discard() }
    lock?.lower(to: level)
    isCurrent = false
    return SQLITE_OK
  }

  private func control(_ operation: Int32, argument: UnsafeMutableRawPointer?) -> Int32 {
    switch operation {
    case SQLITE_FCNTL_SYNC:
      // Unlike `xSync`, this comes whatever `PRAGMA synchronous` says.
      let status = commit()
      // It also ends the rollback after a failure.
      system.hasCommitted = system.failure == nil
      return status
    case SQLITE_FCNTL_COMMIT_PHASETWO:
      // A database that has shrunk is cut off after its commit, which stands even if this fails.
      _ = commit()
      return SQLITE_OK
    case SQLITE_FCNTL_HAS_MOVED:
      argument?.storeBytes(of: lock?.file.isUnlinked == true ? 1 : 0, as: Int32.self)
      return SQLITE_OK
    default: return SQLITE_NOTFOUND
    }
  }
}
