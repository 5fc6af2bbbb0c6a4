import FoundationEssentials
import SallyportPolicy
package import SallyportSecureStore

/// The place that keeps a store's saved key, which opens the store without its password.
///
/// The choice matters only when a key is saved. A key is found again wherever it was put.
public struct KeyStorage: Sendable, Equatable {
  private enum Kind {
    case automatic, keyring, tpm
  }

  private let kind: Kind

  /// The keyring if it can be used, since the login password guards that, and otherwise a TPM.
  public static let automatic = KeyStorage(kind: .automatic)
  /// The desktop's keyring (the Secret Service). It needs `secret-tool` and a desktop session.
  public static let keyring = KeyStorage(kind: .keyring)
  /// A TPM 2.0: the one that `TPM2TOOLS_TCTI` names, or else `/dev/tpmrm0`. It needs tpm2-tools.
  public static let tpm = KeyStorage(kind: .tpm)

  /// Gives an unlocked store a new saved key, and revokes the earlier one. It blocks.
  ///
  /// The store lists both keys' locations while it changes from one to the other, so a crash leaves one that works.
  package func saveKey(for store: SecureStore) throws(ClientError) {
    try saveKey(for: store, tpm: TPM())
  }

  func saveKey(for store: SecureStore, tpm: TPM) throws(ClientError) {
    do {
      try store.withLock(named: "sallyport.saved-key") {
        let key = SecureStore.makeSavedKey()
        if let simulator = store.simulator { return try simulator.keyring.save(key, for: store) }

        let keyring = DesktopKeyring(forStoreAt: store.directory)
        let earlier = store.keyLocations
        let location = try put(key, keyring: keyring, tpm: tpm)
        try store.setKeyLocations([location] + earlier)
        try store.setSavedKey(key)
        // The new key works from here on, and what is left only tidies up.
        try? store.setKeyLocations([location])
        for case .keyring(let item) in earlier { keyring.remove(item: item) }
      }
    } catch {
      throw ClientError(wrapping: error)
    }
  }

  /// Returns the store's saved key, or nil if it has none or the key is out of reach. It blocks.
  /// - Parameter mayPrompt: Whether a locked keyring may ask the user for its own password.
  package static func key(for store: SecureStore, mayPrompt: Bool) -> String? {
    key(for: store, mayPrompt: mayPrompt, tpm: TPM())
  }

  static func key(for store: SecureStore, mayPrompt: Bool, tpm: TPM) -> String? {
    if let simulator = store.simulator { return simulator.keyring.key(for: store) }
    let keyring = DesktopKeyring(forStoreAt: store.directory)
    var tried: [KeyLocation] = []
    // The list is read again after each miss, since another process may have saved a new key meanwhile.
    while store.hasSavedKey, case let locations = store.keyLocations, locations != tried {
      // The oldest comes first, so that a save which takes effect during the loop can't make it miss both keys.
      for location in locations.reversed() {
        let candidates: [String] =
          switch location {
          case .keyring(let item): keyring.candidates(item: item, mayPrompt: mayPrompt)
          case .tpm(let sealed): (try? tpm.candidates(in: sealed)) ?? []
          }
        if let key = candidates.first(where: store.accepts(savedKey:)) { return key }
      }
      tried = locations
    }
    return nil
  }

  /// Removes the key of a store, which may have been wiped, from wherever it can be reached. A store without a password
  /// keeps its key. It blocks.
  package static func removeKey(ofStoreAt directory: String) {
    guard (try? SecureStore(at: directory))?.knownPasswordStatus.hasPassword != false else { return }
    if let simulator = RunningSimulations.shared.owner(of: directory) as? any GatewaySimulator {
      return simulator.keyring.removeKey(ofStoreAt: directory)
    }
    try? SecureStore(at: directory).removeSavedKeyLocations()
    DesktopKeyring(forStoreAt: directory).removeAll()
  }

  /// Puts the key away, and checks that it comes back.
  private func put(_ key: String, keyring: DesktopKeyring, tpm: TPM) throws(ClientError) -> KeyLocation {
    switch kind {
    case .keyring: return .keyring(item: try keyring.add(key))
    case .tpm: return .tpm(sealed: try tpm.seal(key))
    case .automatic:
      do {
        return .keyring(item: try keyring.add(key))
      } catch let keyringError {
        do {
          return .tpm(sealed: try tpm.seal(key))
        } catch {
          throw ClientError(.keyStorageUnavailable, "\(keyringError); and \(error)")
        }
      }
    }
  }
}

extension ClientError.Code {
  /// The keyring or the TPM can't keep the store's key. The message says what is missing.
  public static let keyStorageUnavailable = ClientError.Code(rawValue: "key_storage_unavailable")
}

/// Where one saved key was put. A store keeps a list of these as JSON, the newest first.
private enum KeyLocation: Codable, Equatable {
  /// An item of the keyring. The one of a store that has no list has no id, and is found by the store's path.
  case keyring(item: String?)
  case tpm(sealed: TPM.SealedKey)
}

extension SecureStore {
  fileprivate var keyLocations: [KeyLocation] {
    guard let bytes = savedKeyLocations else { return hasSavedKey ? [.keyring(item: nil)] : [] }
    return (try? JSONDecoder().decode([KeyLocation].self, from: Data(bytes))) ?? []
  }

  fileprivate func setKeyLocations(_ locations: [KeyLocation]) throws {
    try setSavedKeyLocations(Array(JSONEncoder().encode(locations)))
  }
}
