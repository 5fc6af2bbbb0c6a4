/// A store from an unlock to the next lock, with all that was opened in that time.
final class UnlockedStore: @unchecked Sendable {
  let keyring: Keyring
  let catalog: Catalog
  private let keyFile: KeyFile
  /// Guards the tables. Nothing else is locked under it.
  private let mutex = Mutex()
  /// Makes a second caller of `end` wait until the keys are gone.
  private let endMutex = Mutex()
  /// Handles on one file share it, and so see each other's writes at once.
  private var files = WeakTable<FileID, EncryptedFile>()
  private var drafts = WeakTable<FileID, EncryptedFile>()
  private var connections = WeakTable<ObjectIdentifier, SQLConnection>()
  private var handles = WeakTable<Int32, SecureFileHandle>()

  init(keyFile: KeyFile, keyring: Keyring) throws(SecureStoreError) {
    self.keyFile = keyFile
    self.keyring = keyring
    catalog = try Catalog(in: keyFile.folder, keyring: keyring)
  }

  var folder: StoreFolder { keyFile.folder }

  /// Comes before every operation, while no file or connection is in use, since it may end them all.
  func check() throws(SecureStoreError) {
    if keyring.ending != .wiped, try keyFile.isWiped { end(because: .wiped) }
    try keyring.check()
  }

  func end(because reason: SecureStoreError) {
    keyring.announceEnd(reason)
    endMutex.withLock {
      let open = mutex.withLock { (files: files.values, drafts: drafts.values, connections: connections.values) }
      for file in open.files { file.end(saving: reason == .locked) }
      for draft in open.drafts { draft.end(saving: false) }
      for connection in open.connections + [catalog.connection] { connection.close() }
      keyring.forget()
    }
  }

  func adopt(_ connection: SQLConnection) throws(SecureStoreError) {
    mutex.withLock { connections.insert(connection, for: ObjectIdentifier(connection)) }
    // `end` may have looked just before.
    try keyring.check()
  }

  func adopt(_ draft: Draft) throws(SecureStoreError) {
    mutex.withLock { drafts.insert(draft.file, for: draft.id) }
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
      if let rival = files[id] { return rival }
      files.insert(opened, for: id)
      return opened
    }
    try keyring.check()
    return file
  }
}
