import FoundationEssentials

extension Catalog {
  func makeDirectory(at path: StorePath, withParents: Bool) throws(SecureStoreError) {
    if withParents, (try? reading { () throws(SecureStoreError) in try directory(at: path) }) != nil { return }
    try changing { () throws(SecureStoreError) in
      guard withParents else {
        let found = try lookUp(path)
        guard found.existing == nil else { throw .alreadyExists(path) }
        try insert(found.name, file: nil, under: found.parent)
        return
      }
      var parent = try directory(at: StorePath(names: [])).id
      for (depth, name) in path.names.enumerated() {
        let existing = try child(name, of: parent)
        guard existing?.file == nil else { throw .notDirectory(StorePath(names: path.names[...depth])) }
        parent = if let existing { existing.id } else { try insert(name, file: nil, under: parent) }
      }
    }
  }

  /// Looks up the destination of a file, and throws unless a file can go to `path`.
  @discardableResult
  func lookUpDestination(forFile path: StorePath, replacing: Bool) throws(SecureStoreError)
    -> (parent: SQLValue, name: String, existing: Entry?)
  {
    let found = try lookUp(path)
    guard let existing = found.existing else { return found }
    guard replacing else { throw .alreadyExists(path) }
    guard existing.file != nil else { throw .isDirectory(path) }
    return found
  }

  func add(_ file: FileID, at path: StorePath, replacing: Bool) throws(SecureStoreError) {
    try changing { () throws(SecureStoreError) in
      let found = try lookUpDestination(forFile: path, replacing: replacing)
      if let old = found.existing { try relink(old, from: found.parent, to: .null, as: "") }
      try insert(found.existing?.name ?? found.name, file: file, under: found.parent)
    }
  }

  func move(_ source: StorePath, to destination: StorePath, replacing: Bool) throws(SecureStoreError) {
    try changing { () throws(SecureStoreError) in
      let old = try lookUp(source)
      let new = try lookUp(destination)
      guard let entry = old.existing else { throw .notFound(source) }
      guard !destination.isInside(source) else {
        throw SecureStoreError(.invalidArgument, "\(source) can't be moved into itself")
      }
      if let existing = new.existing {
        guard replacing, entry.file != nil, existing.file != entry.file else { throw .alreadyExists(destination) }
        guard existing.file != nil else { throw .isDirectory(destination) }
        try relink(existing, from: new.parent, to: .null, as: "")
      }
      try relink(entry, from: old.parent, to: new.parent, as: new.name)
    }
  }

  func remove(_ path: StorePath) throws(SecureStoreError) {
    guard !path.names.isEmpty else { throw SecureStoreError(.invalidArgument, "the top folder can't be removed") }
    func detach() throws(SecureStoreError) {
      let found = try lookUp(path)
      guard let entry = found.existing else { throw .notFound(path) }
      try relink(entry, from: found.parent, to: .null, as: "")
    }
    defer { folder.fillReserve() }
    do {
      try changing(detach)
    } catch {
      guard error.kind == .diskFull, folder.releaseReserve() else { throw error }
      try changing(detach)
    }
  }

  /// Runs `body` as a writing transaction, and deletes the files of removed entries.
  ///
  /// An entry outlives its file, so that a crash leaves no file that nobody would delete. The entry of a single file is
  /// deleted with the next change, which saves a commit. A folder's entries may be too many for that, so they get a
  /// transaction of their own.
  private func changing(_ body: () throws(SecureStoreError) -> Void) throws(SecureStoreError) {
    let removed = try connection.transaction(writing: true) { () throws(SecureStoreError) in
      try deleteFiles(of: removedEntries())
      try connection.run("DELETE FROM entries WHERE parent IS ? AND file IS NOT NULL", [.null])
      try body()
      return try removedEntries()
    }.get()
    // The change has been made, and the next one takes up whatever fails here.
    try? deleteFiles(of: removed)
    if removed.contains(where: { $0[0] == .null }) { try? deleteRemovedFolders() }
  }

  private func removedEntries() throws(SecureStoreError) -> [SQLRow] {
    try connection.run("SELECT file FROM entries WHERE parent IS ?", [.null]).rows
  }

  private func deleteRemovedFolders() throws(SecureStoreError) {
    let removed = """
      WITH RECURSIVE removed (id, file) AS (
        SELECT id, file FROM entries WHERE parent IS NULL
        UNION ALL SELECT entries.id, entries.file FROM entries JOIN removed ON entries.parent = removed.id)
      """
    try connection.transaction(writing: true) { () throws(SecureStoreError) in
      try deleteFiles(of: connection.run("\(removed) SELECT file FROM removed").rows)
      try connection.run("\(removed) DELETE FROM entries WHERE id IN (SELECT id FROM removed)")
    }.get()
  }

  private func deleteFiles(of rows: [SQLRow]) throws(SecureStoreError) {
    let files = rows.compactMap { $0[0].blob.flatMap { FileID($0) } }
    guard !files.isEmpty else { return }
    try file.withVersions { versions throws(SecureStoreError) in try versions.makeRootDurable() }
    for file in files { folder.removeFile(file) }
  }
}
