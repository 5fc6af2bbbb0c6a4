public import FoundationEssentials

/// Paths lead from the top of the store, with or without a first slash. Every change here is durable when it returns.
extension SecureStore {
  /// The whole of a file of up to 2 GiB.
  public func contents(ofFile path: String) throws(SecureStoreError) -> Data {
    try session().file(at: StorePath(path)).data(upToCount: .max, at: 0)
  }

  /// Makes or replaces a file in one step. Its folder must exist. Handles on the old file keep the old content.
  public func write(_ data: Data, toFile path: String) throws(SecureStoreError) {
    try session().addFile(at: StorePath(path), replacing: true) { file throws(SecureStoreError) in
      try file.changing(timeout: .zero) { content throws(SecureStoreError) in try content.write(data, at: 0) }
    }.get()
  }

  /// Like `write(_:toFile:)`, for content that comes in pieces. `body` fills an empty file, which takes the place of
  /// the old one unless `body` throws.
  public func replaceFile(at path: String, with body: (SecureFileHandle) throws -> Void) throws {
    let session = try session()
    try session.addFile(at: StorePath(path), replacing: true) { file in
      let handle = SecureFileHandle(file, mode: .updating, session: session)
      try body(handle)
      try handle.close()
    }.get()
  }

  /// Opens a file at offset 0. With `creating`, a missing file is made empty first.
  public func openFile(at path: String, mode: SecureFileHandle.Mode = .reading, creating: Bool = false)
    throws(SecureStoreError) -> SecureFileHandle
  {
    let session = try session()
    return SecureFileHandle(try session.file(at: StorePath(path), creating: creating), mode: mode, session: session)
  }

  /// The open handle of this instance whose `fileDescriptor` that is.
  public func fileHandle(forDescriptor descriptor: Int32) throws(SecureStoreError) -> SecureFileHandle {
    guard let handle = try session().handle(for: descriptor), handle.isOpen else {
      throw SecureStoreError(.closed, "\(descriptor) is not an open descriptor of this store")
    }
    return handle
  }

  /// Makes a folder. With intermediate ones, it is no error if it exists.
  public func createDirectory(at path: String, withIntermediateDirectories: Bool) throws(SecureStoreError) {
    try session().catalog.makeDirectory(at: StorePath(path), withParents: withIntermediateDirectories)
  }

  /// The names in a folder, in the order of their code points.
  public func contentsOfDirectory(at path: String) throws(SecureStoreError) -> [String] {
    try items(inDirectory: path).map(\.name)
  }

  /// Opens none of them, so it is quick and a damaged file is no obstacle.
  package func items(inDirectory path: String) throws(SecureStoreError) -> [(name: String, kind: ItemAttributes.Kind)] {
    try session().items(in: StorePath(path))
  }

  /// Whether a file or folder is there. It is false on any error too, such as a locked store.
  public func fileExists(at path: String) -> Bool {
    guard let catalog = try? session().catalog, let path = try? StorePath(path) else { return false }
    return (try? catalog.reading { () throws(SecureStoreError) in try catalog.entry(at: path) }) != nil
  }

  /// The kind, size and date of a file or folder.
  public func attributesOfItem(at path: String) throws(SecureStoreError) -> ItemAttributes {
    try session().attributes(at: StorePath(path))
  }

  /// Removes a file, or a folder with all that it holds, in one step. It works on a damaged file.
  public func removeItem(at path: String) throws(SecureStoreError) {
    let session = try session()
    Draft.clearAbandoned(in: session.folder, catalog: session.catalog)
    try session.catalog.remove(StorePath(path))
  }

  /// Moves a file or folder in one step, to a path that must be free, unless a file is `replacing` another. Open
  /// handles and databases follow it.
  public func moveItem(at path: String, to destination: String, replacing: Bool = false) throws(SecureStoreError) {
    try session().catalog.move(StorePath(path), to: StorePath(destination), replacing: replacing)
  }

  /// Copies a file or folder to a path that must be free. Each file is copied whole and as it was at one moment, so a
  /// database may be in use. A folder's copy that fails is left as far as it got.
  public func copyItem(at path: String, to destination: String) throws(SecureStoreError) {
    try session().copy(StorePath(path), to: StorePath(destination))
  }
}
