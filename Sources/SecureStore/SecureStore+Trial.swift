import SallyportCrypto

extension SecureStore {
  /// Throws if no store can be made in the folder, and leaves none there. It is for a caller who must hear of a wrong
  /// folder before a long wait, and may be killed during that.
  package static func checkCreation(at directory: String) throws(SecureStoreError) {
    try create(at: directory, password: randomText(count: 32), cost: .minimal).wipe()
  }
}
