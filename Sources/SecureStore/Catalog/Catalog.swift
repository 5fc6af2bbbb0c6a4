import FoundationEssentials

/// The store's directory tree. It is a database in a file of the store, so it is hidden, authenticated and changed
/// atomically.
final class Catalog: Sendable {
  /// A file or folder in the catalog.
  struct Entry {
    let id: SQLValue
    /// The name as it was first written.
    let name: String
    /// The file that holds its content. Nil for a folder.
    let file: FileID?
    let modified: Int
  }

  static let name = "the store's catalog"
  /// The catalog's one table. An entry without a parent has been removed, and waits for its files to be deleted.
  private static let schema = """
    CREATE TABLE entries (
      id INTEGER PRIMARY KEY, parent INTEGER, key BLOB NOT NULL, name TEXT NOT NULL, file BLOB UNIQUE,
      modified INTEGER NOT NULL, UNIQUE (parent, key))
    """
  private static let parentOfTop: SQLValue = 0

  let connection: SQLConnection
  let file: EncryptedFile
  let folder: StoreFolder

  init(in folder: StoreFolder, keyring: Keyring, isNew: Bool = false) throws(SecureStoreError) {
    let id = try keyring.catalogID()
    if isNew { try EncryptedFile(creating: id, in: folder, keyring: keyring, name: Self.name).commit() }
    self.folder = folder
    file = try EncryptedFile(opening: id, in: folder, keyring: keyring, name: Self.name)
    connection = try SQLConnection(file, in: folder, keyring: keyring, timeout: SecureStore.timeout)
    // These need no room on a full disk.
    try connection.run("PRAGMA journal_mode = MEMORY; PRAGMA temp_store = MEMORY")
    guard isNew else { return }
    try connection.transaction(writing: true) { () throws(SecureStoreError) in
      try connection.run(Self.schema)
      try insert("", file: nil, under: Self.parentOfTop)
    }.get()
    try HostFile.folder(folder.files).synchronize()
  }

  /// Runs `body` as a reading transaction. No file that `body` finds is deleted before it returns.
  func reading<Value>(_ body: () throws(SecureStoreError) -> Value) throws(SecureStoreError) -> Value {
    try connection.transaction(writing: false, body).get()
  }

  func contains(_ file: FileID) throws(SecureStoreError) -> Bool {
    try !connection.run("SELECT 1 FROM entries WHERE file = ?", [.blob(Data(file.bytes))]).rows.isEmpty
  }

  /// Whether a path leads to the file. Unlike `contains`, it is false for a removed file that awaits deletion.
  func hasPath(to file: FileID) throws(SecureStoreError) -> Bool {
    let sql = """
      WITH RECURSIVE above (parent) AS (
        SELECT parent FROM entries WHERE file = ?
        UNION SELECT entries.parent FROM entries JOIN above ON entries.id = above.parent)
      SELECT 1 FROM above WHERE parent = ?
      """
    return try !connection.run(sql, [.blob(Data(file.bytes)), Self.parentOfTop]).rows.isEmpty
  }

  func entry(at path: StorePath) throws(SecureStoreError) -> Entry {
    guard var entry = try child("", of: Self.parentOfTop) else { throw .damaged(Self.name, "it has no top") }
    for (depth, name) in path.names.enumerated() {
      guard entry.file == nil else { throw .notDirectory(StorePath(names: path.names.prefix(depth))) }
      guard let next = try child(name, of: entry.id) else { throw .notFound(StorePath(names: path.names[...depth])) }
      entry = next
    }
    return entry
  }

  func directory(at path: StorePath) throws(SecureStoreError) -> Entry {
    let entry = try entry(at: path)
    guard entry.file == nil else { throw .notDirectory(path) }
    return entry
  }

  /// Returns the folder that would hold `path`, the last name of the path, and the entry that is there now.
  func lookUp(_ path: StorePath) throws(SecureStoreError) -> (parent: SQLValue, name: String, existing: Entry?) {
    guard let name = path.names.last else { return (Self.parentOfTop, "", try entry(at: path)) }
    let parent = try directory(at: path.parent).id
    return (parent, name, try child(name, of: parent))
  }

  func items(in directory: Entry) throws(SecureStoreError) -> [(name: String, kind: ItemAttributes.Kind)] {
    try connection.run("SELECT name, file IS NULL FROM entries WHERE parent = ? ORDER BY key", [directory.id]).rows
      .map { ($0[0].text ?? "", $0[1] == 1 ? .directory : .file) }
  }

  func child(_ name: String, of parent: SQLValue) throws(SecureStoreError) -> Entry? {
    let sql = "SELECT id, name, file, modified FROM entries WHERE parent = ? AND key = ?"
    guard let row = try connection.run(sql, [parent, Self.key(name)]).rows.first else { return nil }
    return Entry(
      id: row[0], name: row[1].text ?? name, file: row[2].blob.flatMap { FileID($0) },
      modified: Int(row[3].integer ?? 0))
  }

  @discardableResult
  func insert(_ name: String, file: FileID?, under parent: SQLValue) throws(SecureStoreError) -> SQLValue {
    try touch(parent)
    return try connection.run(
      "INSERT INTO entries (parent, key, name, file, modified) VALUES (?, ?, ?, ?, ?) RETURNING id",
      [parent, Self.key(name), .text(name), file.map { .blob(Data($0.bytes)) } ?? .null, Self.now]
    ).rows[0][0]
  }

  func relink(_ entry: Entry, from old: SQLValue, to new: SQLValue, as name: String) throws(SecureStoreError) {
    try touch(old)
    try touch(new)
    try connection.run(
      "UPDATE entries SET parent = ?, key = ?, name = ? WHERE id = ?", [new, Self.key(name), .text(name), entry.id])
  }

  private func touch(_ directory: SQLValue) throws(SecureStoreError) {
    try connection.run("UPDATE entries SET modified = ? WHERE id = ?", [Self.now, directory])
  }

  private static func key(_ name: String) -> SQLValue { .blob(Data(name.normalizedBytes)) }
  private static var now: SQLValue { .integer(Int64(microsecondsNow())) }
}
