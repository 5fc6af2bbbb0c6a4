import Glibc
import SallyportClient
import SallyportConfiguration
import SallyportPolicy
import SallyportSecureStore

extension Option {
  static let store = Option(
    flag: "--store", valueName: "DIR", help: "The secure store; its password is \(StorePassword.variable), or asked for"
  )

  /// `--store`, for the commands that find the usual store without it.
  static let usualStore = Option(
    flag: store.flag, valueName: "DIR", help: "The secure store (default: the installed agent's, or ~/.sallyport)")

  var required: Option {
    var option = self
    option.isRequired = true
    return option
  }
}

/// The environment variables that hold a store's passwords.
enum StorePassword {
  static let variable = "SALLYPORT_PASSWORD"
  static let newVariable = "SALLYPORT_NEW_PASSWORD"
}

extension Arguments {
  /// Returns a store's password from the environment, or else from the terminal. With `confirming`, the terminal asks
  /// twice.
  func storePassword(confirming: Bool = false, variable: String = StorePassword.variable, minimumLength: Int? = nil)
    throws(CommandFailure)
    -> String
  {
    if let value = getenv(variable) {
      return try password(Array(UnsafeRawBufferPointer(start: value, count: strlen(value))), from: variable)
    }
    guard let prompt = Prompt() else {
      throw usageError("there is no terminal to ask for a password on; set \(variable)")
    }
    let rule = minimumLength.map { " (at least \($0) characters)" } ?? ""
    let question = "\(confirming ? "New password" : "Password") for \(try storeDirectory().printable)\(rule): "
    guard let typed = prompt.secret(question) else { throw .failed("no password was given") }
    let password = try password(typed, from: "the password")
    guard !confirming || prompt.secret("The same again: ") == typed else { throw .failed("the two passwords differ") }
    return password
  }

  /// Returns the password that is to replace a store's present one.
  func newPassword(for store: SecureStore) throws(CommandFailure) -> String {
    try storePassword(
      confirming: true, variable: StorePassword.newVariable, minimumLength: store.knownPasswordStatus.policy?.minLength)
  }

  /// Returns what opens an existing store: the password in the environment, the saved key, or the password from the
  /// terminal, in that order. A key that serves only work in the background is not used.
  func storeSecret() throws(CommandFailure) -> String {
    if let key = try foregroundKey(of: store()) { key } else { try storePassword() }
  }

  /// Returns the saved key, if that is what opens the store for a user's command.
  func foregroundKey(of store: SecureStore) throws(CommandFailure) -> String? {
    try savedKey(of: store, isAllowed: store.knownPasswordStatus.policy?.wantsPasswordInForeground != true)
  }

  /// Returns the password of an existing store. The saved key stands in for it only under a policy of no password.
  func passwordOrSubstitute(of store: SecureStore) throws(CommandFailure) -> String {
    if let key = try substituteForPassword(of: store) { key } else { try storePassword() }
  }

  private func substituteForPassword(of store: SecureStore) throws(CommandFailure) -> String? {
    try savedKey(of: store, isAllowed: store.knownPasswordStatus.policy?.isPasswordless == true)
  }

  /// Returns the saved key, or nil if the store's password is to be used.
  private func savedKey(of store: SecureStore, isAllowed: Bool) throws(CommandFailure) -> String? {
    let status = store.knownPasswordStatus
    let prefersKey = !status.hasPassword || (isAllowed && environmentValue(StorePassword.variable) == nil)
    if prefersKey, let key = KeyStorage.key(for: store, mayPrompt: true) { return key }
    guard status.hasPassword else {
      throw .failed(
        status.needsUnlockKey
          ? "the store is locked; run `sallyport unlock` with the key from an administrator"
          : "the store has no password, and neither the keyring nor a TPM gives its key")
    }
    return nil
  }

  /// Opens the store that `--store` names, locked.
  func store() throws(CommandFailure) -> SecureStore {
    // So that a limit on the size of files is an error like a full disk.
    signal(SIGXFSZ, SIG_IGN)
    let directory = try storeDirectory()
    do { return try SecureStore(at: directory) } catch { throw CommandFailure(error) }
  }

  /// Opens the store with its password, or through a delegate. An agent's saved key is not used, since only a `Device`
  /// knows whether it is locked.
  func unlockedStore() throws(CommandFailure) -> SecureStore {
    let store = try store()
    let substitute = try substituteForPassword(of: store)
    if substitute == nil, let opened = try openedByDelegate(store) { return opened }
    let password = if let substitute { substitute } else { try storePassword() }
    do { try store.unlock(password: password) } catch { throw CommandFailure(error) }
    return store
  }

  /// Makes the store that `--store` names, and returns it unlocked.
  func newStore() throws(CommandFailure) -> SecureStore {
    signal(SIGXFSZ, SIG_IGN)
    let directory = try storeDirectory()
    guard !SecureStore.exists(at: directory) else {
      throw .failed("there is a store in \(directory.printable) already")
    }
    let password = try storePassword(confirming: true)
    do { return try SecureStore.create(at: directory, password: password) } catch { throw CommandFailure(error) }
  }

  func storeDirectory() throws(CommandFailure) -> String {
    let directory = if let given = value(of: .store) { given } else { try UserFolders().usualStore }
    // Swift repairs what is not UTF-8, and two names could then mean one file.
    let words = (0..<Int(CommandLine.argc)).compactMap { CommandLine.unsafeArgv[$0] }
    guard words.dropFirst().allSatisfy({ String(validatingCString: $0) != nil }) else {
      throw usageError("an argument is not UTF-8")
    }
    return directory
  }

  private func password(_ bytes: [UInt8], from source: String) throws(CommandFailure) -> String {
    guard let password = String(validating: bytes, as: UTF8.self) else { throw usageError("\(source) is not UTF-8") }
    guard !password.isEmpty else { throw usageError("\(source) is empty") }
    return password
  }
}

extension CommandFailure {
  init(_ error: SecureStoreError) {
    self = .failed(error.description.printable)
  }

  /// Runs code that throws both failures and the errors of a library.
  static func catching<Value>(_ body: () throws -> Value) throws(CommandFailure) -> Value {
    do { return try body() } catch { throw error as? CommandFailure ?? .failed("\(error)".printable) }
  }
}
