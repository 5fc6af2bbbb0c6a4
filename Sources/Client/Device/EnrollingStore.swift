import Glibc
import SallyportSecureStore

/// The open store that an activation or a sign-in saves its enrolment in, and whether it was made for that.
struct EnrollingStore: Sendable {
  let store: SecureStore
  private var isNew = false
  private var isFolderNew = false

  init(existing store: SecureStore) {
    self.store = store
  }

  /// Opens the store, or makes one if there is none. It blocks.
  init(at directory: String, secret: StoreSecret) throws {
    if let existing = try secret.openStore(at: directory) {
      store = existing
      return
    }
    isNew = true
    isFolderNew = access(directory, F_OK) != 0
    if let password = secret.password {
      store = try SecureStore.create(at: directory, password: password)
    } else {
      store = try SecureStore.createWithoutPassword(at: directory)
      do { try secret.keyStorage.saveKey(for: store) } catch {
        try? remove()
        throw error
      }
    }
  }

  /// The same for an activation at a gateway, whose URLs and CAs are checked before a store is made.
  static func opening(at directory: String, secret: StoreSecret, for gateway: Gateway) async throws -> EnrollingStore {
    _ = try gateway.servers()
    try gateway.checkPairing(withStoreAt: directory)
    return try await blocking {
      _ = try gateway.trust.profile()
      return try EnrollingStore(at: directory, secret: secret)
    }
  }

  /// Removes a store that was made for a failed enrolment, which would refuse a next attempt with another password.
  func removeIfNew() async {
    guard isNew else { return }
    try? await blocking {
      // Another process may have enrolled it.
      if try DeviceFiles(in: store).enrolment() == nil { try remove() }
    }
  }

  private func remove() throws {
    let hadSavedKey = store.hasSavedKey
    try store.wipe()
    if hadSavedKey { KeyStorage.removeKey(ofStoreAt: store.directory) }
    if isFolderNew { rmdir(store.directory) }
  }
}
