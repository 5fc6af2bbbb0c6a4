import CSQLite
import Glibc

/// The VFS of one connection: its database, and nameless temporary files for all else.
///
/// The journal is one of those. It serves `ROLLBACK`, but need not outlive the process: SQLite synchronises the
/// database only between transactions, and a crash leaves a file exactly as it was last synchronised.
final class SQLFileSystem {
  let name = "sallyport-\(FileID().hex)"
  let database: EncryptedFile
  let databaseName: String
  let keyring: Keyring
  let timeout: Duration
  /// The first cause of the running statement's failure, for which SQLite has only a number.
  var failure: SecureStoreError?
  /// Whether the running step has made the end of its transaction durable, and has only to tidy up.
  var hasCommitted = false
  /// The PRAGMA that the running statement names, and whether it gives it a value. Only the authorizer is told.
  var pragma: (name: String, hasValue: Bool)?
  /// The cancellation of the async call whose transaction is running.
  var cancellation: Cancellation?
  /// Whether the running statement may be stopped midway.
  var isInterruptible = true
  private let folder: StoreFolder
  private let vfs: UnsafeMutablePointer<sqlite3_vfs> = .allocate(capacity: 1)
  private var lockTimeout = LockTimeout(.zero)

  init(database: EncryptedFile, in folder: StoreFolder, keyring: Keyring, timeout: Duration) throws(SecureStoreError) {
    self.database = database
    self.folder = folder
    self.keyring = keyring
    self.timeout = timeout
    databaseName = try database.withVersions { $0.blocks.name }
    // Time, sleep and randomness stay the system's.
    var methods = sqlite3_vfs_find("unix")?.pointee ?? sqlite3_vfs()
    methods.iVersion = 2
    methods.szOsFile = Int32(MemoryLayout<SQLFile.Slot>.size)
    methods.pNext = nil
    methods.zName = UnsafePointer(strdup(name))
    methods.pAppData = Unmanaged.passUnretained(self).toOpaque()
    methods.xOpen = { vfs, _, slot, flags, flagsInEffect in
      flagsInEffect?.pointee = flags
      return SQLFileSystem.at(vfs?.pointee.pAppData).open(slot, flags: flags)
    }
    methods.xDelete = { _, _, _ in SQLITE_OK }
    methods.xAccess = { _, _, _, exists in
      exists?.pointee = 0
      return SQLITE_OK
    }
    methods.xFullPathname = { _, name, room, result in
      guard let name, let result, strlen(name) < room else { return SQLITE_CANTOPEN }
      strcpy(result, name)
      return SQLITE_OK
    }
    vfs.initialize(to: methods)
    sqlite3_vfs_register(vfs, 0)
  }

  deinit {
    sqlite3_vfs_unregister(vfs)
    free(UnsafeMutablePointer(mutating: vfs.pointee.zName))
    vfs.deallocate()
  }

  static func at(_ context: UnsafeMutableRawPointer?) -> SQLFileSystem {
    guard let context else { preconditionFailure("SQLite lost its context") }
    return Unmanaged.fromOpaque(context).takeUnretainedValue()
  }

  /// Runs `body`, and turns its error into a SQLite result code.
  func status(of body: () throws(SecureStoreError) -> Int32) -> Int32 {
    do {
      return try body()
    } catch {
      failure = failure ?? error
      return error.kind == .diskFull ? SQLITE_FULL : SQLITE_IOERR
    }
  }

  /// Serves as SQLite's busy handler: waits briefly, and returns whether to try the lock again.
  func waitForLock(isFirstTry: Bool) -> Bool {
    if isFirstTry { lockTimeout = LockTimeout(timeout) }
    return !mustStop && lockTimeout.sleepBeforeRetry()
  }

  /// Serves as SQLite's progress handler: returns whether to interrupt the running statement.
  func shouldInterrupt() -> Bool { isInterruptible && !hasCommitted && mustStop }

  private var mustStop: Bool { keyring.closeReason != nil || cancellation?.isCancelled == true }

  /// Serves as SQLite's authorizer: refuses what would write outside the store, or count on files that this VFS doesn't
  /// keep.
  func authorize(_ action: Int32, _ first: UnsafePointer<CChar>?, _ second: UnsafePointer<CChar>?) -> Int32 {
    guard action == SQLITE_ATTACH || action == SQLITE_PRAGMA else { return SQLITE_OK }
    let subject = first.map { String(cString: $0) }
    let value = second.map { String(cString: $0).lowercased() }
    if action == SQLITE_PRAGMA, let subject { pragma = (subject.lowercased(), value != nil) }
    let allowed = ["journal_mode": ["delete", "truncate", "persist", "memory"], "locking_mode": ["normal"]]
    if action == SQLITE_ATTACH, subject != "", subject != ":memory:" {
      failure = SecureStoreError(.sql, "a secure database can't ATTACH or VACUUM INTO another file")
    } else if action == SQLITE_PRAGMA, let pragma = subject?.lowercased(), let value, let values = allowed[pragma],
      !values.contains(value)
    {
      failure = SecureStoreError(
        .sql, "the \(pragma) of a secure database can be only \(values.joined(separator: ", "))")
    } else {
      return SQLITE_OK
    }
    return SQLITE_DENY
  }

  private func open(_ slot: UnsafeMutablePointer<sqlite3_file>?, flags: Int32) -> Int32 {
    slot?.pointee.pMethods = nil
    return status { () throws(SecureStoreError) in
      let isDatabase = flags & SQLITE_OPEN_MAIN_DB != 0
      let file = isDatabase ? database : try EncryptedFile.temporary(in: folder, keyring: keyring)
      let blocks = try file.withVersions { $0.blocks }
      blocks.mayBypassCache = false
      SQLFile(file, lock: isDatabase ? SQLLock(blocks.first) : nil, in: self).install(in: slot)
      return SQLITE_OK
    }
  }
}
