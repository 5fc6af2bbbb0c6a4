import Glibc
import SallyportClient
import SallyportConfiguration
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
  func storePassword(confirming: Bool = false, variable: String = StorePassword.variable) throws(CommandFailure)
    -> String
  {
    if let value = getenv(variable) {
      return try password(Array(UnsafeRawBufferPointer(start: value, count: strlen(value))), from: variable)
    }
    guard let prompt = Prompt() else {
      throw usageError("there is no terminal to ask for a password on; set \(variable)")
    }
    let question = "\(confirming ? "New password" : "Password") for \(try storeDirectory().printable): "
    guard let typed = prompt.secret(question) else { throw .failed("no password was given") }
    let password = try password(typed, from: "the password")
    guard !confirming || prompt.secret("The same again: ") == typed else { throw .failed("the two passwords differ") }
    return password
  }

  /// Returns what opens an existing store: the password in the environment, the key in the desktop's keyring, or the
  /// password from the terminal, in that order.
  func storeSecret() throws(CommandFailure) -> String {
    if environmentValue(StorePassword.variable) == nil, let key = KeyStorage.key(for: try store(), mayPrompt: true) {
      return key
    }
    return try storePassword()
  }

  /// Opens the store that `--store` names, locked.
  func store() throws(CommandFailure) -> SecureStore {
    // So that a limit on the size of files is an error like a full disk.
    signal(SIGXFSZ, SIG_IGN)
    let directory = try storeDirectory()
    do { return try SecureStore(at: directory) } catch { throw CommandFailure(error) }
  }

  /// Opens the store with its password. The keyring is not asked, since only a `Device` knows whether it is locked.
  func unlockedStore() throws(CommandFailure) -> SecureStore {
    let store = try store()
    let password = try storePassword()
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
