import SallyportPolicy
import SallyportSecureStore

/// What opens the store that a device enrols in.
package struct StoreSecret: Sendable {
  /// The password, or nil under a policy of no password, where a saved key takes its place.
  let password: String?
  /// Where a saved key is put, if the policy asks for one.
  let keyStorage: KeyStorage

  package init(password: String?, keyStorage: KeyStorage = .automatic) {
    self.password = password
    self.keyStorage = keyStorage
  }

  /// Throws unless the gateway's policy allows it.
  func check(against policy: StorePasswordPolicy?) throws(ClientError) {
    if let password {
      if let rejection = policy?.rejection(of: password) { throw ClientError(.passwordRefused, rejection) }
    } else if policy?.isPasswordless != true {
      throw ClientError(.passwordRequired, "the gateway's administrator allows no store without a password")
    }
  }

  /// Opens the store in a folder, or returns nil if there is none. It blocks.
  func openStore(at directory: String) throws -> SecureStore? {
    guard SecureStore.exists(at: directory) else { return nil }
    let store = try SecureStore(at: directory)
    // A store whose maker was killed before it had saved a key holds nothing, and nothing could open it.
    if !store.knownPasswordStatus.hasPassword, !store.hasSavedKey, !store.isMarkedActivated {
      try store.wipe()
      return nil
    }
    guard let secret = password ?? KeyStorage.key(for: store, mayPrompt: true) else {
      throw ClientError(.passwordRequired, "there is a store in \(directory), and no saved key opens it")
    }
    try store.unlock(password: secret)
    return store
  }
}
