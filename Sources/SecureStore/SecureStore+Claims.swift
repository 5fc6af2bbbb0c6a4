extension SecureStore {
  /// Takes the lock that `withLock(named:)` would, without waiting, for as long as the result is kept or the process
  /// lives. Returns nil if another holds it.
  package func claimLock(named name: String) throws(SecureStoreError) -> (any Sendable)? {
    let byte = try unlockedStore().keyring.lockByte(named: name)
    guard let file = try HostFile.existing(keyFile.folder.key) else { throw .wiped }
    return try file.tryLock(byte: byte, .exclusive) ? file : nil
  }
}
