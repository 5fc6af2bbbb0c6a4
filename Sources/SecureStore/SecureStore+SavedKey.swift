import SallyportCrypto

// A saved key is a second, random password, for a desktop's keyring to hold. It wraps the master key in a file of its
// own, so removing that file revokes it even while the keyring is out of reach.

extension SecureStore {
  /// The start of every saved key.
  private static let savedKeyPrefix = "sallyport-key-"
  /// The number of random characters that follow it.
  private static let savedKeyLength = 52

  package static func makeSavedKey() -> String { savedKeyPrefix + randomText(count: savedKeyLength) }

  static func hasFormOfSavedKey(_ text: String) -> Bool {
    text.hasPrefix(savedKeyPrefix) && text.count == savedKeyPrefix.count + savedKeyLength
  }

  package var hasSavedKey: Bool { keyFile.hasSavedKey }

  /// Lets `unlock` take `key` in place of the password. An earlier saved key stops working. The store is unlocked.
  package func setSavedKey(_ key: String) throws(SecureStoreError) {
    try keyFile.setSavedKey(key, masterKey: unlockedStore().keyring.currentMasterKey())
  }

  package func accepts(savedKey key: String) -> Bool {
    keyFile.masterKey(savedKey: key) != nil
  }

  /// Revokes the saved key, unless the store has no password.
  package func removeSavedKey() throws(SecureStoreError) {
    guard hasSavedKey else { return }
    try keyFile.removeSavedKey()
  }
}
