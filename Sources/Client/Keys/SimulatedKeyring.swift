import SallyportSecureStore
import Synchronization

/// The saved keys of one simulation's stores. They stay in memory, in place of the machine's keyring and TPM.
package final class SimulatedKeyring: Sendable {
  /// The identity of the store's folder for each key.
  private let folders = Mutex<[String: String]>([:])

  package init() {}

  func save(_ key: String, for store: SecureStore) throws(SecureStoreError) {
    let folder = SecureStore.folderIdentity(of: store.directory)
    try folders.withLock { folders throws(SecureStoreError) in
      try store.setSavedKey(key)
      folders = folders.filter { $0.value != folder }
      folders[key] = folder
    }
  }

  func key(for store: SecureStore) -> String? {
    folders.withLock { $0.keys.first(where: store.accepts(savedKey:)) }
  }

  func removeKey(ofStoreAt directory: String) {
    let folder = SecureStore.folderIdentity(of: directory)
    folders.withLock { folders in folders = folders.filter { $0.value != folder } }
  }
}
