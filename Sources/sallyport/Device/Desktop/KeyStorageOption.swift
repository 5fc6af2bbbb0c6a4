import SallyportClient
import SallyportConfiguration

extension KeyStorage {
  /// The environment variable by which the commands choose where a store's saved key goes.
  static let variable = "SALLYPORT_KEY_STORAGE"
}

extension Arguments {
  func keyStorage() throws(CommandFailure) -> KeyStorage {
    switch environmentValue(KeyStorage.variable) {
    case nil, "", "automatic": .automatic
    case "keyring": .keyring
    case "tpm": .tpm
    case let other?: throw usageError("\(KeyStorage.variable) takes keyring, tpm or automatic, and not \(other.quoted)")
    }
  }
}
