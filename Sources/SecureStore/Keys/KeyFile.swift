import Glibc
import SallyportCrypto
import SallyportWire

/// The file that holds the `KeyRecord`. It is only ever overwritten in place, which needs no free room, leaves no
/// older record in the folder, and lets everyone who has it open see a wipe.
struct KeyFile {
  let folder: StoreFolder
  /// The simulation that the store belongs to, or nil for a real store. It lasts as long as its stores are open.
  let simulation: (any StoreSimulation)?
  private let file: HostFile

  private init(folder: StoreFolder, file: HostFile) {
    self.folder = folder
    self.file = file
    simulation = RunningSimulations.shared.owner(of: folder.path)
  }

  /// Opens the key file, or returns nil if there is no store. A damaged one counts as a store, so that it can be wiped
  /// and is never built over. It throws for a simulated store outside a simulation, and for any other inside one.
  static func existing(in folder: StoreFolder) throws(SecureStoreError) -> KeyFile? {
    guard let file = try HostFile.existing(folder.key) else { return nil }
    let start = try file.firstBytes(KeyRecord.size)
    guard start != KeyRecord.tombstone, start.starts(with: Array(KeyRecord.magic.bytes)) || folder.hasFiles else {
      return nil
    }
    let keyFile = KeyFile(folder: folder, file: file)
    let isSimulated = start.starts(with: Array(KeyRecord.simulatedMagic.bytes))
    guard isSimulated == (keyFile.simulation != nil) else {
      let problem =
        isSimulated ? "is simulated, and opens only in its simulation" : "is real, and no simulation opens it"
      throw SecureStoreError(.unsupportedFormat, "the store in \(folder.path) \(problem)")
    }
    return keyFile
  }

  /// Creates a store's folder and key file. The record is written after `populate`, so a store exists whole or not at
  /// all.
  static func create(in folder: StoreFolder, record: KeyRecord, populate: () throws(SecureStoreError) -> Void)
    throws(SecureStoreError) -> KeyFile
  {
    try StoreFolder.make(folder.path)
    return try folder.withLock(.exclusive) { () throws(SecureStoreError) in
      guard try existing(in: folder) == nil else {
        throw SecureStoreError(.alreadyExists, "there is a store in \(folder.path) already")
      }
      // An interrupted creation or wipe leaves a tombstone or an empty file.
      let leftover = try HostFile.existing(folder.key)?.firstBytes(KeyRecord.size)
      if leftover == KeyRecord.tombstone { try folder.erase() }
      // The first release does not know these files, so its wipe leaves them.
      if leftover == nil, try StoreFolder.names(in: folder.path).allSatisfy(StoreFolder.optionalNames.contains) {
        try folder.erase()
      }
      let names = try StoreFolder.names(in: folder.path)
      guard names.allSatisfy({ $0 == "lost+found" || ($0 == "key" && leftover == []) }) else {
        throw SecureStoreError(.alreadyExists, "\(folder.path) is not empty; name a new or empty folder")
      }
      do throws(SecureStoreError) {
        let keyFile = KeyFile(folder: folder, file: try HostFile.creating(folder.key))
        try keyFile.overwrite(with: KeyRecord.tombstone)
        try StoreFolder.make(folder.files)
        _ = try HostFile.creating(folder.unactivatedMark)
        try populate()
        try keyFile.overwrite(with: record.bytes)
        return keyFile
      } catch {
        try? folder.erase()
        throw error
      }
    }
  }

  var isWiped: Bool {
    get throws(SecureStoreError) { try file.firstBytes(KeyRecord.size) == KeyRecord.tombstone || file.isUnlinked }
  }

  func masterKey(password: String) throws(SecureStoreError) -> SecretBytes {
    guard try !isWiped else { throw .wiped }
    return try folder.withLock(.shared, record).masterKey(password: password)
  }

  func changePassword(from old: String, to new: String) throws(SecureStoreError) {
    guard try !isWiped else { throw .wiped }
    try folder.withLock(.exclusive) { () throws(SecureStoreError) in
      let masterKey = try record().masterKey(password: old)
      let record = try KeyRecord(wrapping: masterKey, password: new, cost: .standard, isSimulated: simulation != nil)
      try overwrite(with: record.bytes)
    }
  }

  func wipe() throws(SecureStoreError) {
    guard !file.isUnlinked else { return }
    try folder.withLock(.exclusive) { () throws(SecureStoreError) in
      // By now the folder may hold a new store.
      guard !file.isUnlinked else { return }
      // A failure here must not spare the main key.
      try? removeSavedKey()
      try overwrite(with: KeyRecord.tombstone)
      try folder.erase()
    }
  }

  var hasSavedKey: Bool { access(folder.savedKey, F_OK) == 0 }

  /// Returns the master key, or nil unless `savedKey` is the store's saved key.
  func masterKey(savedKey: String) -> SecretBytes? {
    guard savedKey.hasPrefix(SecureStore.savedKeyPrefix), (try? isWiped) == false,
      let bytes = try? HostFile.existing(folder.savedKey)?.firstBytes(KeyRecord.size + 1)
    else { return nil }
    return try? KeyRecord(parsing: bytes.span).masterKey(password: savedKey)
  }

  func setSavedKey(_ key: String, password: String) throws(SecureStoreError) {
    try folder.withLock(.exclusive) { () throws(SecureStoreError) in
      let saved = try KeyRecord(wrapping: record().masterKey(password: password), password: key, cost: .minimal)
      let file = try HostFile.creating(folder.savedKey)
      try file.write(firstBytes: saved.bytes)
      try file.synchronize()
      try HostFile.folder(folder.path).synchronize()
    }
  }

  func setSavedKey(_ key: String, masterKey: SecretBytes) throws(SecureStoreError) {
    try folder.withLock(.exclusive) { () throws(SecureStoreError) in
      guard try !isWiped else { throw .wiped }
      let file = try HostFile.creating(folder.savedKey)
      try file.write(firstBytes: KeyRecord(wrapping: masterKey, password: key, cost: .minimal).bytes)
      try file.synchronize()
      try HostFile.folder(folder.path).synchronize()
    }
  }

  /// Overwrites and removes the saved key's record. The caller holds the folder's lock.
  func removeSavedKey() throws(SecureStoreError) {
    defer { folder.destroyKeyLocations() }
    guard let file = try HostFile.existing(folder.savedKey) else { return }
    try file.write(firstBytes: KeyRecord.tombstone)
    try file.synchronize()
    unlink(folder.savedKey)
  }

  private func record() throws(SecureStoreError) -> KeyRecord {
    guard try !isWiped else { throw .wiped }
    let bytes = try file.firstBytes(KeyRecord.size + 1)
    return try KeyRecord(parsing: bytes.span)
  }

  private func overwrite(with bytes: [UInt8]) throws(SecureStoreError) {
    try file.write(firstBytes: bytes)
    try file.synchronize()
  }
}
