public import FoundationEssentials

/// Paths lead from the top of the store, with or without a first slash. Every change here is durable when it returns.
/// A path with `..` or a NUL is `invalidArgument`, and one that is too long is `tooLarge`.
extension SecureStore {
  /// Returns the whole of a file of up to 2 GiB.
  ///
  /// - Throws: `SecureStoreError`: `notFound`, `isDirectory`, `tooLarge`, `damaged`, `locked` or `wiped`.
  public func contents(ofFile path: String) throws(SecureStoreError) -> Data {
    try unlockedStore().file(at: StorePath(path)).data(upToCount: .max, at: 0)
  }

  /// Makes or replaces a file in one step. Its folder must exist. Handles on the old file keep the old content.
  ///
  /// - Throws: `SecureStoreError`: `notFound` without the folder, `isDirectory`, `diskFull`, `locked` or `wiped`.
  public func write(_ data: Data, toFile path: String) throws(SecureStoreError) {
    try unlockedStore().addFile(at: StorePath(path), replacing: true) { file throws(SecureStoreError) in
      try file.changing(timeout: .zero) { content throws(SecureStoreError) in try content.write(data, at: 0) }
    }.get()
  }

  /// Like `write(_:toFile:)`, for content that comes in pieces. `body` fills an empty file, which takes the place of
  /// the old one unless `body` throws.
  ///
  /// - Throws: The error of `body`, or a `SecureStoreError` as ``write(_:toFile:)`` does.
  public func replaceFile(at path: String, with body: (SecureFileHandle) throws -> Void) throws {
    let unlocked = try unlockedStore()
    try unlocked.addFile(at: StorePath(path), replacing: true) { file in
      let handle = SecureFileHandle(file, mode: .updating, unlockedStore: unlocked)
      try body(handle)
      try handle.close()
    }.get()
  }

  /// Opens a file at offset 0. With `creating`, a missing file is made empty first.
  ///
  /// - Throws: `SecureStoreError`: `notFound`, `isDirectory`, `damaged`, `locked` or `wiped`.
  public func openFile(at path: String, mode: SecureFileHandle.Mode = .reading, creating: Bool = false)
    throws(SecureStoreError) -> SecureFileHandle
  {
    let unlocked = try unlockedStore()
    return SecureFileHandle(
      try unlocked.file(at: StorePath(path), creating: creating), mode: mode, unlockedStore: unlocked)
  }

  /// Returns the open handle of this instance that has this `fileDescriptor`.
  ///
  /// - Throws: `SecureStoreError`: `closed` if no open handle has it, `locked` or `wiped`.
  public func fileHandle(forDescriptor descriptor: Int32) throws(SecureStoreError) -> SecureFileHandle {
    guard let handle = try unlockedStore().handle(for: descriptor), handle.isOpen else {
      throw SecureStoreError(.closed, "\(descriptor) is not an open descriptor of this store")
    }
    return handle
  }

  /// Makes a folder. With intermediate ones, it is no error if it exists.
  ///
  /// - Throws: `SecureStoreError`: `alreadyExists`, `notFound` without the folder above, `notDirectory` if a file is in
  ///   the way, `diskFull`, `locked` or `wiped`.
  public func createDirectory(at path: String, withIntermediateDirectories: Bool) throws(SecureStoreError) {
    try unlockedStore().catalog.makeDirectory(at: StorePath(path), withParents: withIntermediateDirectories)
  }

  /// The names in a folder, in the order of their code points.
  ///
  /// - Throws: `SecureStoreError`: `notFound`, `notDirectory`, `locked` or `wiped`.
  public func contentsOfDirectory(at path: String) throws(SecureStoreError) -> [String] {
    try items(inDirectory: path).map(\.name)
  }

  /// Returns the names and kinds of a folder's items. It opens none of them, so it is quick and a damaged file is no
  /// obstacle.
  package func items(inDirectory path: String) throws(SecureStoreError) -> [(name: String, kind: ItemAttributes.Kind)] {
    try unlockedStore().items(in: StorePath(path))
  }

  /// Whether a file or folder is there. It is false on any error too, such as a locked store.
  public func fileExists(at path: String) -> Bool {
    guard let catalog = try? unlockedStore().catalog, let path = try? StorePath(path) else { return false }
    return (try? catalog.reading { () throws(SecureStoreError) in try catalog.entry(at: path) }) != nil
  }

  /// The kind, size and date of a file or folder.
  ///
  /// - Throws: `SecureStoreError`: `notFound`, `damaged`, `locked` or `wiped`.
  public func attributesOfItem(at path: String) throws(SecureStoreError) -> ItemAttributes {
    try unlockedStore().attributes(at: StorePath(path))
  }

  /// Removes a file, or a folder with all that it holds, in one step. It works on a damaged file.
  ///
  /// - Throws: `SecureStoreError`: `notFound`, `invalidArgument` for the top folder, `locked` or `wiped`.
  public func removeItem(at path: String) throws(SecureStoreError) {
    let unlocked = try unlockedStore()
    PendingFile.removeAbandoned(in: unlocked.folder, catalog: unlocked.catalog)
    try unlocked.catalog.remove(StorePath(path))
  }

  /// Moves a file or folder in one step, to a path that must be free, unless a file is `replacing` another. Open
  /// handles and databases follow it.
  ///
  /// - Throws: `SecureStoreError`: `notFound`, `alreadyExists`, `isDirectory` for a folder that would be replaced,
  ///   `invalidArgument` for a move into itself, `locked` or `wiped`.
  public func moveItem(at path: String, to destination: String, replacing: Bool = false) throws(SecureStoreError) {
    try unlockedStore().catalog.move(StorePath(path), to: StorePath(destination), replacing: replacing)
  }

  /// Copies a file or folder to a path that must be free. Each file is copied whole and as it was at one moment, so a
  /// database may be in use. A folder's copy that fails is left as far as it got.
  ///
  /// - Throws: `SecureStoreError`: `notFound`, `alreadyExists`, `invalidArgument` for a copy into itself, `damaged`,
  ///   `diskFull`, `locked` or `wiped`.
  public func copyItem(at path: String, to destination: String) throws(SecureStoreError) {
    try unlockedStore().copy(StorePath(path), to: StorePath(destination))
  }
}
