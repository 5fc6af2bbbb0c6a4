import SallyportClient
import SallyportConfiguration
import SallyportSecureStore
import SallyportWire

/// The item of the desktop's keyring (the Secret Service) that holds one store's saved key. It is reached through
/// `secret-tool`, which keeps GLib out of the binary. The key is never in an argument or a variable.
struct DesktopKeyring {
  private let store: SecureStore
  private let attributes: [String]

  init(for store: SecureStore) {
    self.store = store
    attributes = Self.attributes(ofStoreAt: store.directory)
  }

  /// Returns the key, if the keyring has one that opens the store. It blocks.
  /// - Parameter mayPrompt: Whether a locked keyring may ask the user for its own password.
  func key(mayPrompt: Bool = true) -> String? {
    guard store.hasSavedKey else { return nil }
    // `lookup` prints the key alone, and `search` prints it as the last word of a line.
    let output = Subprocess.run(["secret-tool", mayPrompt ? "lookup" : "search"] + attributes).output
    return output.split(whereSeparator: \.isWhitespace).map(String.init).first { store.accepts(savedKey: $0) }
  }

  /// Makes a new key, and puts it in the keyring. It blocks.
  func saveKey(password: String) throws(CommandFailure) {
    let key = SecureStore.makeSavedKey()
    let outcome = Subprocess.run(["secret-tool", "store", "--label=Sallyport device"] + attributes, input: key)
    guard outcome.succeeded else {
      throw .failed(
        "cannot use the desktop's keyring: \(outcome.output.printable)\n"
          + "It needs secret-tool (libsecret-tools), and a desktop session with a keyring such as GNOME's.")
    }
    do { try store.setSavedKey(key, password: password) } catch { throw CommandFailure(error) }
  }

  /// Removes the item, if the keyring can be reached. A key that the store has revoked opens nothing in any case.
  static func clear(storeAt directory: String) async {
    _ = try? await blocking { Subprocess.run(["secret-tool", "clear"] + attributes(ofStoreAt: directory)) }
  }

  private static func attributes(ofStoreAt directory: String) -> [String] {
    // `secret-tool` takes only ASCII where no locale is set, as in a service.
    ["application", "sallyport", "store", realPath(of: directory).percentEncoded]
  }
}
