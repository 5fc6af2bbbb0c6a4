import FoundationEssentials
import SallyportCrypto
import SallyportSecureStore
import SallyportWire

/// The items of the desktop's keyring (the Secret Service) that hold one store's saved keys. They are reached through
/// `secret-tool`, which keeps GLib out of the binary. A key is never in an argument or a variable. Every call blocks.
///
/// An item is found by its random id, so a store may be moved. It is removed only for the folder that added it, so
/// neither a copy of a store nor a new store at its former path takes its key away.
struct DesktopKeyring {
  private static let timeout: Duration = .seconds(30)
  /// The time limit of a call for which the keyring may ask the user for its password.
  private static let promptTimeout: Duration = .seconds(300)

  private let directory: String

  init(forStoreAt directory: String) {
    self.directory = directory
  }

  /// Adds an item, checks that the key comes back, and returns the item's id.
  func add(_ key: String) throws(ClientError) -> String {
    let item = randomText(count: 26)
    let attributes = attributes(of: item) + owner
    let outcome = secretTool(["store", "--label=Sallyport device"], attributes, input: key, mayPrompt: true)
    guard outcome.succeeded else { throw Self.unavailable(outcome.lastLine) }
    guard candidates(item: item, mayPrompt: false).contains(key) else {
      remove(item: item)
      throw Self.unavailable("it did not give the key back")
    }
    return item
  }

  /// Returns the words that the keyring answers with. One of them is the key, if the item can be read.
  func candidates(item: String?, mayPrompt: Bool) -> [String] {
    // `lookup` prints the key alone, and `search` prints it as the last word of a line.
    secretTool([mayPrompt ? "lookup" : "search"], attributes(of: item), mayPrompt: mayPrompt).words
  }

  /// Removes an item, if the keyring can be reached. A key that the store has revoked opens nothing in any case.
  func remove(item: String?) {
    _ = secretTool(["clear"], attributes(of: item) + (item == nil ? [] : owner))
  }

  /// Removes all of the folder's items. It needs nothing from within the folder, which a wipe has emptied.
  func removeAll() {
    _ = secretTool(["clear"], owner)
    remove(item: nil)
  }

  private var owner: [String] { ["folder", SecureStore.folderIdentity(of: directory).percentEncoded] }

  private func attributes(of item: String?) -> [String] {
    // `secret-tool` takes only ASCII where no locale is set, as in a service.
    if let item { return ["item", item.percentEncoded] }
    return ["store", URL(filePath: directory).resolvingSymlinksInPath().path.percentEncoded]
  }

  private func secretTool(_ action: [String], _ attributes: [String], input: String = "", mayPrompt: Bool = false)
    -> Subprocess.Outcome
  {
    Subprocess.run(
      ["secret-tool"] + action + ["--", "application", "sallyport"] + attributes, input: input,
      timeout: mayPrompt ? Self.promptTimeout : Self.timeout)
  }

  private static func unavailable(_ reason: String) -> ClientError {
    let needs = "it needs secret-tool (libsecret-tools), and a desktop session with a keyring such as GNOME's"
    return ClientError(.keyStorageUnavailable, "cannot use the desktop's keyring (\(reason)): \(needs)")
  }
}
