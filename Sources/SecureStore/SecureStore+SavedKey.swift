import SallyportCrypto

// A saved key is a second, random password, for a desktop's keyring to hold. It wraps the master key in a file of its
// own, so removing that file revokes it even while the keyring is out of reach.

extension SecureStore {
  /// The start of every saved key.
  package static let savedKeyPrefix = "sallyport-key-"

  package static func makeSavedKey() -> String { savedKeyPrefix + randomText(count: 52) }

  package var hasSavedKey: Bool { keyFile.hasSavedKey }

  /// Lets `unlock` take `key` in place of the password. An earlier saved key stops working.
  package func setSavedKey(_ key: String, password: String) throws(SecureStoreError) {
    try keyFile.setSavedKey(key, password: password)
  }

  /// Like `setSavedKey(_:password:)`, for a store that is unlocked.
  package func setSavedKey(_ key: String) throws(SecureStoreError) {
    try keyFile.setSavedKey(key, masterKey: unlockedStore().keyring.currentMasterKey())
  }

  package func accepts(savedKey key: String) -> Bool {
    keyFile.masterKey(savedKey: key) != nil
  }

  package func removeSavedKey() throws(SecureStoreError) {
    try keyFile.folder.withLock(.exclusive, keyFile.removeSavedKey)
  }
}
