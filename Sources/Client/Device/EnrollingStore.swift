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
  init(at directory: String, password: String) throws(SecureStoreError) {
    if SecureStore.exists(at: directory) {
      store = try SecureStore(at: directory)
      try store.unlock(password: password)
    } else {
      isNew = true
      isFolderNew = access(directory, F_OK) != 0
      store = try SecureStore.create(at: directory, password: password)
    }
  }

  /// Removes a store that was made for a failed enrolment, which would refuse a next attempt with another password.
  func removeIfNew() async {
    guard isNew else { return }
    try? await blocking {
      // Another process may have enrolled it.
      guard try DeviceFiles(in: store).enrolment() == nil else { return }
      try store.wipe()
      if isFolderNew { rmdir(store.directory) }
    }
  }
}
