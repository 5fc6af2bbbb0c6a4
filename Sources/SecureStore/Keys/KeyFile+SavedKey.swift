import Glibc
import SallyportCrypto

// The file that wraps the master key under the saved key.

extension KeyFile {
  /// Whether there is a saved key, even one that a lock has sealed.
  var hasSavedKey: Bool { access(folder.savedKey, F_OK) == 0 || (try? state())?.sealed?.savedKey != nil }

  /// Returns nil if there is none, or what is there could never be used. It throws if the file can't be read now.
  func savedKeyRecord() throws(SecureStoreError) -> KeyRecord? {
    guard let bytes = try HostFile.existing(folder.savedKey)?.firstBytes(KeyRecord.size + 1) else { return nil }
    return try? KeyRecord(parsing: bytes.span)
  }

  /// Returns the master key, or nil unless `savedKey` is the store's saved key and no lock holds.
  func masterKey(savedKey: String) -> SecretBytes? {
    guard SecureStore.hasFormOfSavedKey(savedKey), (try? state())?.needsUnlockKey == false else { return nil }
    return try? savedKeyRecord()?.masterKey(password: savedKey)
  }

  func setSavedKey(_ key: String, masterKey: SecretBytes) throws(SecureStoreError) {
    try folder.withLock(.exclusive) { () throws(SecureStoreError) in
      guard try !stateUnderLock().needsUnlockKey else { throw .needsUnlockKey }
      try writeSavedKey(KeyRecord(wrapping: masterKey, password: key, cost: .minimal))
    }
  }

  /// Revokes the saved key, unless it is all that opens the store.
  func removeSavedKey() throws(SecureStoreError) {
    try update { state throws(SecureStoreError) in
      if state.hasPassword { try removeSavedKey(sealedIn: &state) }
    }
  }

  // The caller of these holds the folder's lock.

  func removeSavedKey(sealedIn state: inout KeyState) throws(SecureStoreError) {
    defer { folder.destroyKeyLocations() }
    state.sealed?.savedKey = nil
    try eraseSavedKeyRecord()
  }

  func writeSavedKey(_ record: KeyRecord) throws(SecureStoreError) {
    let file = try HostFile.creating(folder.savedKey)
    try file.write(firstBytes: record.bytes)
    try file.synchronize()
    try HostFile.folder(folder.path).synchronize()
  }

  func eraseSavedKeyRecord() throws(SecureStoreError) {
    guard let file = try HostFile.existing(folder.savedKey) else { return }
    try file.write(firstBytes: KeyRecord.tombstone)
    try file.synchronize()
    unlink(folder.savedKey)
  }
}
