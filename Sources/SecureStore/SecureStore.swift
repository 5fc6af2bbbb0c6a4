import Glibc
import SallyportCrypto
import SallyportPolicy

/// An encrypted file system in a folder on disk.
///
/// Any number of threads and processes may use one store at once. Every call blocks until it is done.
public final class SecureStore: @unchecked Sendable {
  /// The kind of secret that has unlocked a store.
  enum Credential: Equatable {
    case password, savedKey, delegate
  }

  /// The time for which one writer waits for another.
  static let timeout: Duration = .seconds(30)

  /// The folder on disk, as it was given.
  public let directory: String
  let keyFile: KeyFile
  private let mutex = RecursiveMutex()
  private var current: UnlockedStore?
  private var lastCredential = Credential.password
  private var storedTypedPassword: (record: KeyRecord, length: Int)?
  private var wipeObserver: (@Sendable () -> Void)?
  /// The thread that holds each named lock, by the lock's byte.
  private var lockHolders: [Int: pthread_t] = [:]

  /// Makes a store in a new or empty folder, and returns it unlocked.
  /// - Throws: `SecureStoreError`: `alreadyExists` if the folder holds anything, `invalidArgument` for an empty
  ///   password, `diskFull` or `system`.
  public static func create(at directory: String, password: String) throws(SecureStoreError) -> SecureStore {
    try create(at: directory, password: password, cost: .standard)
  }

  /// Makes a store that has no password. Nothing opens it again unless it is given a saved key.
  package static func createWithoutPassword(at directory: String) throws(SecureStoreError) -> SecureStore {
    try create(at: directory, password: nil, cost: .standard)
  }

  static func create(at directory: String, password: String?, cost: PasswordCost) throws(SecureStoreError)
    -> SecureStore
  {
    let folder = try StoreFolder(directory)
    let masterKey = SecretBytes(randomCount: 32)
    let keyring = Keyring(masterKey: masterKey)
    let isSimulated = RunningSimulations.shared.owner(of: directory) != nil
    let record = try password.map { password throws(SecureStoreError) in
      try KeyRecord(wrapping: masterKey, password: password, cost: cost, isSimulated: isSimulated)
    }
    var state = KeyState(password: record)
    if record == nil {
      state.policy = StorePasswordPolicy()
      state.policy?.isRequired = false
    }
    let keyFile = try KeyFile.create(in: folder, state: state) { () throws(SecureStoreError) in
      _ = try Catalog(in: folder, keyring: keyring, isNew: true)
    }
    folder.fillReserve()
    let store = SecureStore(directory: directory, keyFile: keyFile)
    store.current = try UnlockedStore(keyFile: keyFile, keyring: keyring)
    if let record, let password { store.storedTypedPassword = (record, password.count) }
    return store
  }

  /// Whether the folder holds a store, sound or not.
  public static func exists(at directory: String) -> Bool {
    (try? SecureStore(at: directory)) != nil
  }

  /// Opens an existing store, locked.
  /// - Throws: `SecureStoreError`: `notFound` if the folder holds no store, `unsupportedFormat` for a simulated store
  ///   outside its simulation, or `system`.
  public convenience init(at directory: String) throws(SecureStoreError) {
    guard let keyFile = try KeyFile.existing(in: StoreFolder(directory)) else {
      throw SecureStoreError(.notFound, "there is no store in \(directory)")
    }
    self.init(directory: directory, keyFile: keyFile)
  }

  private init(directory: String, keyFile: KeyFile) {
    self.directory = directory
    self.keyFile = keyFile
  }

  /// Whether files can be used. Each instance is locked and unlocked on its own.
  public var isUnlocked: Bool { (try? unlockedStore()) != nil }

  /// Checks the password, even if the store is unlocked already, and makes its files usable.
  ///
  /// If a device's administrator limits wrong passwords, this counts them, and the last one locks or wipes the store.
  /// - Throws: `SecureStoreError`: `wrongPassword`, `locked` if only an unlock key can help, `wiped`, `damaged` or
  ///   `unsupportedFormat`.
  public func unlock(password: String) throws(SecureStoreError) {
    if let masterKey = keyFile.masterKey(savedKey: password) { return try unlock(with: masterKey, by: .savedKey) }
    let (masterKey, record) = try keyFile.open(password: password)
    try unlock(with: masterKey, by: .password, typed: (record, password.count))
  }

  func unlock(with masterKey: SecretBytes, by credential: Credential, typed: (record: KeyRecord, length: Int)? = nil)
    throws(SecureStoreError)
  {
    let opened = try UnlockedStore(keyFile: keyFile, keyring: Keyring(masterKey: masterKey))
    mutex.withLock {
      if current == nil || current?.keyring.closeReason != nil { current = opened }
      lastCredential = credential
      storedTypedPassword = typed ?? storedTypedPassword
    }
  }

  /// The length of the password that last opened this instance, with its record, for a policy that arrives later.
  var typedPassword: (record: KeyRecord, length: Int)? { mutex.withLock { storedTypedPassword } }

  /// Whether the last `unlock` was given the saved key, and not the password.
  package var wasUnlockedWithSavedKey: Bool { mutex.withLock { lastCredential == .savedKey } }

  /// Whether the last `unlock` was given a delegate's key.
  package var wasUnlockedByDelegate: Bool { mutex.withLock { lastCredential == .delegate } }

  /// The simulation that the store belongs to, or nil for a real store.
  package var simulation: (any StoreSimulation)? { keyFile.simulation }

  /// Whether this instance or another, in any process, has wiped the store.
  package var isWiped: Bool { (try? keyFile.isWiped) == true }

  /// Has `observer` called after a `wipe()` of this instance has destroyed the key, on the caller's thread.
  package func observeWipe(with observer: @escaping @Sendable () -> Void) {
    mutex.withLock { wipeObserver = observer }
  }

  /// Forgets the keys. Open handles are synchronised if they can be, and open transactions are rolled back. The handles
  /// then throw `locked` for good, and databases until the next `unlock`. To lock a device, call its own `lock()`.
  public func lock() {
    mutex.withLock { current }?.close(reason: .locked)
  }

  /// Destroys the key, and then removes the files. It needs no password. Every instance that has the store open, in any
  /// process, throws `wiped` from its next operation. The folder stays, and can take a new store.
  ///
  /// A `Device` that owns the store becomes `wiped`, but only its `deactivate()` tells the gateway.
  /// - Throws: `SecureStoreError` of the kind `system` if the key or a file can't be removed.
  public func wipe() throws(SecureStoreError) {
    defer { if isWiped { mutex.withLock { wipeObserver }?() } }
    try wipeUnobserved()
  }

  /// Wipes the store for a device that does so itself, and must not be told before it has confirmed that.
  package func wipeUnobserved() throws(SecureStoreError) {
    defer { mutex.withLock { current }?.close(reason: isWiped ? .wiped : .locked) }
    try keyFile.wipe()
  }

  /// Wraps the master key anew, and rewrites no file. The store stays as locked or unlocked as it was.
  /// - Throws: `SecureStoreError`: what `unlock` throws, or `invalidArgument` for a new password that is empty, or
  ///   that the policy of a device's administrator refuses.
  public func changePassword(from old: String, to new: String) throws(SecureStoreError) {
    try keyFile.changePassword(from: old, to: new)
  }

  /// Runs `body` while no other thread or process holds the lock of that name, and waits as long as that takes.
  ///
  /// A name is any text, and has no tie to a file. The holding thread may take the lock again on the same instance.
  /// - Throws: What `body` throws, or a `SecureStoreError` of the kind `locked` or `wiped`.
  public func withLock<Value>(named name: String, _ body: () throws -> Value) throws -> Value {
    let byte = try unlockedStore().keyring.lockByte(named: name)
    if mutex.withLock({ lockHolders[byte] }) == pthread_self() { return try body() }
    guard let file = try HostFile.existing(keyFile.folder.key) else { throw SecureStoreError.wiped }
    try file.lock(byte: byte, .exclusive)
    mutex.withLock { lockHolders[byte] = pthread_self() }
    defer {
      mutex.withLock { lockHolders[byte] = nil }
      file.unlock(byte: byte)
    }
    _ = try unlockedStore()
    return try body()
  }

  /// Returns the unlocked state, or throws if the store is locked or wiped.
  func unlockedStore() throws(SecureStoreError) -> UnlockedStore {
    guard let unlockedStore = mutex.withLock({ current }) else { throw try keyFile.isWiped ? .wiped : .locked }
    try unlockedStore.check()
    return unlockedStore
  }
}
