/// A store from an unlock to the next lock, with all that was opened in that time.
final class UnlockedStore: @unchecked Sendable {
  let keyring: Keyring
  let catalog: Catalog
  private let keyFile: KeyFile
  private let wipeLease = WipeLease()
  /// The lock that guards the tables. Nothing else is locked under it.
  private let mutex = RecursiveMutex()
  /// The lock that makes a second caller of `close` wait until the keys are gone.
  private let closeMutex = RecursiveMutex()
  /// The open files. Handles on one file share it, and so see each other's writes at once.
  private var files = WeakTable<FileID, EncryptedFile>()
  private var pendingFiles = WeakTable<FileID, EncryptedFile>()
  private var connections = WeakTable<ObjectIdentifier, SQLConnection>()
  private var handles = WeakTable<Int32, SecureFileHandle>()
  private var watches = WeakTable<ObjectIdentifier, StoreWatch>()

  init(keyFile: KeyFile, keyring: Keyring) throws(SecureStoreError) {
    self.keyFile = keyFile
    self.keyring = keyring
    catalog = try Catalog(in: keyFile.folder, keyring: keyring)
  }

  var folder: StoreFolder { keyFile.folder }

  /// Throws if the store has been locked or wiped. Call it before every operation, while no file or connection is in
  /// use, since it may close them all.
  func check() throws(SecureStoreError) {
    if keyring.closeReason != .wiped, try keyFile.isWiped { close(reason: .wiped) }
    try keyring.check()
  }

  /// Like `check`, but cheap enough for each step of a transaction or cursor. It sees a wipe as soon, but may see a
  /// folder that was deleted in another way only when the `WipeLease` ends.
  func recheck() throws(SecureStoreError) {
    if try wipeLease.check({ () throws(SecureStoreError) in try keyFile.isWiped }) { close(reason: .wiped) }
    try keyring.check()
  }

  func close(reason: SecureStoreError) {
    keyring.beginClosing(reason)
    for watch in mutex.withLock({ watches.values }) { watch.onClose() }
    closeMutex.withLock {
      let open = mutex.withLock {
        (files: files.values, pendingFiles: pendingFiles.values, connections: connections.values)
      }
      for file in open.files { file.close(saving: reason == .locked) }
      for pending in open.pendingFiles { pending.close(saving: false) }
      for connection in open.connections + [catalog.connection] { connection.close() }
      keyring.eraseMasterKey()
    }
  }

  func register(_ connection: SQLConnection) throws(SecureStoreError) {
    mutex.withLock { connections.insert(connection, for: ObjectIdentifier(connection)) }
    // `close` may have listed the connections just before this one was added.
    try keyring.check()
  }

  func register(_ pending: PendingFile) throws(SecureStoreError) {
    mutex.withLock { pendingFiles.insert(pending.file, for: pending.id) }
    try keyring.check()
  }

  func register(_ watch: StoreWatch) throws(SecureStoreError) {
    mutex.withLock { watches.insert(watch, for: ObjectIdentifier(watch)) }
    try keyring.check()
  }

  func register(_ handle: SecureFileHandle, as descriptor: Int32) {
    mutex.withLock { handles.insert(handle, for: descriptor) }
  }

  func handle(for descriptor: Int32) -> SecureFileHandle? {
    mutex.withLock { handles[descriptor] }
  }

  func sharedFile(_ id: FileID, at path: StorePath) throws(SecureStoreError) -> EncryptedFile {
    if let open = mutex.withLock({ files[id] }) { return open }
    let opened = try EncryptedFile(opening: id, in: folder, keyring: keyring, name: path.description)
    let file = mutex.withLock {
      if let existing = files[id] { return existing }
      files.insert(opened, for: id)
      return opened
    }
    try keyring.check()
    return file
  }
}
