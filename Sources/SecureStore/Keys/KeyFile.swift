import Glibc
import SallyportCrypto
import SallyportWire

/// The file that holds the `KeyRecord` of format 1, or says that the store has format 2 and its `KeyStateFiles`. It is
/// only ever overwritten in place, which needs no free room, leaves no older record in the folder, and lets everyone
/// who has it open see a wipe.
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

  /// Creates a store's folder and key file. The key is written after `populate`, so a store exists whole or not at
  /// all.
  static func create(in folder: StoreFolder, state: KeyState, populate: () throws(SecureStoreError) -> Void)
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
        try keyFile.write(state)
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

  var stateFiles: KeyStateFiles { KeyStateFiles(in: folder) }

  func state() throws(SecureStoreError) -> KeyState {
    guard try !isWiped else { throw .wiped }
    return try folder.withLock(.shared, stateUnderLock)
  }

  /// Changes the state while no other thread or process can. After a crash, the store has the old state or the new.
  func update(_ change: (inout KeyState) throws(SecureStoreError) -> Void) throws(SecureStoreError) {
    guard try !isWiped else { throw .wiped }
    try folder.withLock(.exclusive) { () throws(SecureStoreError) in
      let old = try stateUnderLock()
      var state = old
      try change(&state)
      if let record = state.formatOneRecord { state = KeyState(password: record) }
      if state != old { try write(state) }
      if state.sealed != nil { try eraseSavedKeyRecord() }
    }
  }

  /// Runs `body` under the folder's lock, unless the store is wiped. A file that it makes is thus never left by a wipe.
  func unlessWiped<Value>(_ access: HostFile.Access, _ body: () throws(SecureStoreError) -> Value)
    throws(SecureStoreError) -> Value
  {
    try folder.withLock(access) { () throws(SecureStoreError) in
      guard try !isWiped else { throw .wiped }
      return try body()
    }
  }

  func wipe() throws(SecureStoreError) {
    guard !file.isUnlinked else { return }
    try folder.withLock(.exclusive) { () throws(SecureStoreError) in
      // By now the folder may hold a new store.
      guard !file.isUnlinked else { return }
      // A failure here must not spare the main key.
      try? eraseSavedKeyRecord()
      folder.destroyKeyLocations()
      try overwrite(with: KeyRecord.tombstone)
      try folder.erase()
    }
  }

  /// Reads the state. The caller holds the folder's lock.
  func stateUnderLock() throws(SecureStoreError) -> KeyState {
    guard try !isWiped else { throw .wiped }
    let bytes = try file.firstBytes(KeyRecord.size + 1)
    return try bytes == formatTwoHeader ? stateFiles.read() : KeyState(password: KeyRecord(parsing: bytes.span))
  }

  private var formatTwoHeader: [UInt8] { KeyRecord.formatTwoHeader(isSimulated: simulation != nil) }

  /// Writes a state in the oldest format that can hold it. One write of this file changes the format.
  private func write(_ state: KeyState) throws(SecureStoreError) {
    if let record = state.formatOneRecord {
      try overwrite(with: record.bytes)
      return try stateFiles.remove()
    }
    try stateFiles.write(state)
    guard try !file.starts(with: formatTwoHeader) else { return }
    try HostFile.folder(folder.path).synchronize()
    try overwrite(with: formatTwoHeader)
  }

  private func overwrite(with bytes: [UInt8]) throws(SecureStoreError) {
    try file.write(firstBytes: bytes)
    try file.synchronize()
  }
}
