import FoundationEssentials
import SallyportCrypto
import SallyportPolicy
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

  func escrow(forDevice device: String) throws(SecureStoreError) -> KeyEscrow {
    func part(_ purpose: String) throws(SecureStoreError) -> String { try hex(purpose, Array(device.utf8)) }
    return try KeyEscrow(
      secret: part("escrow secret"), lockPart: part("escrow lock"), recoveryPart: part("escrow recovery"))
  }

  func delegatedKey(for subject: [UInt8]) throws(SecureStoreError) -> String {
    try hex("delegation", subject)
  }

  /// Returns what the store remembers of a password. It is as dear to guess from as the password's own record.
  func historyDigest(of password: String, isSimulated: Bool) throws(SecureStoreError) -> Data {
    let salt = try derive("history", [])
    let digest = try KeyRecord.stretch(password, salt: Array(salt.bytes), cost: isSimulated ? .minimal : .standard)
    return withExtendedLifetime((salt, digest)) { Data(digest.bytes.prefix(16)) }
  }

  /// Returns the master key, to wrap it anew.
  func currentMasterKey() throws(SecureStoreError) -> SecretBytes {
    mutex.lock()
    defer { mutex.unlock() }
    guard let masterKey else { throw storedCloseReason ?? .locked }
    return masterKey
  }

  /// Derives a secret that leaves the process, as text.
  private func hex(_ purpose: String, _ subject: [UInt8]) throws(SecureStoreError) -> String {
    let secret = try derive(purpose, subject)
    return withExtendedLifetime(secret) { Array(secret.bytes).hex }
  }

  private func derive(_ purpose: String, _ subject: [UInt8]) throws(SecureStoreError) -> SecretBytes {
    mutex.lock()
    defer { mutex.unlock() }
    return SecretBytes(expanding: try currentMasterKey(), info: Array(purpose.utf8) + subject)
  }
}
