import SallyportCrypto
import SallyportWire

/// The master key, from an unlock to the next lock, and all that is derived from it.
final class Keyring: @unchecked Sendable {
  private let mutex = RecursiveMutex()
  private var masterKey: SecretBytes?
  private var storedCloseReason: SecureStoreError?

  init(masterKey: SecretBytes) {
    self.masterKey = masterKey
  }

  /// The reason why the store was locked or wiped. Once there is one, no work starts and every wait gives up.
  var closeReason: SecureStoreError? { mutex.withLock { storedCloseReason } }

  func check() throws(SecureStoreError) {
    if let closeReason { throw closeReason }
  }

  /// Sets `closeReason`. The key stays until `eraseMasterKey`, so that open files can still be saved.
  func beginClosing(_ reason: SecureStoreError) {
    mutex.withLock { if storedCloseReason != .wiped { storedCloseReason = reason } }
  }

  func eraseMasterKey() {
    mutex.withLock { masterKey = nil }
  }

  func currentMasterKey() throws(SecureStoreError) -> SecretBytes {
    guard let masterKey = mutex.withLock({ masterKey }) else { throw closeReason ?? .locked }
    return masterKey
  }

  func rootKey(of file: FileID, salt: [UInt8]) throws(SecureStoreError) -> SecretBytes {
    try derive("root", file.bytes + salt)
  }

  func catalogID() throws(SecureStoreError) -> FileID {
    let secret = try derive("catalog", [])
    guard let id = withExtendedLifetime(secret, { FileID(secret.bytes.prefix(16)) }) else { preconditionFailure() }
    return id
  }

  /// Returns the byte of the key file that stands for a named lock. Anyone can list locks, so it doesn't give the name
  /// away.
  func lockByte(named name: String) throws(SecureStoreError) -> Int {
    let bytes = name.normalizedBytes
    let secret = try derive("lock", Digest(of: bytes.span).bytes)
    return withExtendedLifetime(secret) { secret.bytes.parse { $0.integer(at: 0) } } & (1 << 62 - 1)
  }

  private func derive(_ purpose: String, _ subject: [UInt8]) throws(SecureStoreError) -> SecretBytes {
    mutex.lock()
    defer { mutex.unlock() }
    guard let masterKey else { throw storedCloseReason ?? .locked }
    return SecretBytes(expanding: masterKey, info: Array(purpose.utf8) + subject)
  }
}
