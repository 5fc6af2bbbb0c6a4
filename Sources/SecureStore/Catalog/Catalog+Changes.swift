import FoundationEssentials

extension Catalog {
  func makeDirectory(at path: StorePath, withParents: Bool) throws(SecureStoreError) {
    if withParents, (try? reading { () throws(SecureStoreError) in try directory(at: path) }) != nil { return }
    try changing { () throws(SecureStoreError) in
      guard withParents else {
        let slot = try slot(for: path)
        guard slot.occupant == nil else { throw .alreadyExists(path) }
        try insert(slot.name, file: nil, under: slot.parent)
        return
      }
      var parent = try directory(at: StorePath(names: [])).row
      for (depth, name) in path.names.enumerated() {
        let existing = try child(name, of: parent)
        guard existing?.file == nil else { throw .notDirectory(StorePath(names: path.names[...depth])) }
        parent = if let existing { existing.row } else { try insert(name, file: nil, under: parent) }
      }
    }
  }

  /// Throws unless a file can go to `path`.
  @discardableResult
  func slot(forFile path: StorePath, replacing: Bool) throws(SecureStoreError)
    -> (parent: SQLValue, name: String, occupant: Entry?)
  {
    let slot = try slot(for: path)
    guard let occupant = slot.occupant else { return slot }
    guard replacing else { throw .alreadyExists(path) }
    guard occupant.file != nil else { throw .isDirectory(path) }
    return slot
  }

  func add(_ file: FileID, at path: StorePath, replacing: Bool) throws(SecureStoreError) {
    try changing { () throws(SecureStoreError) in
      let slot = try slot(forFile: path, replacing: replacing)
      if let old = slot.occupant { try relink(old, from: slot.parent, to: .null, as: "") }
      try insert(slot.occupant?.name ?? slot.name, file: file, under: slot.parent)
    }
  }

  func move(_ source: StorePath, to destination: StorePath, replacing: Bool) throws(SecureStoreError) {
    try changing { () throws(SecureStoreError) in
      let old = try slot(for: source)
      let new = try slot(for: destination)
      guard let entry = old.occupant else { throw .notFound(source) }
      guard !destination.isInside(source) else {
        throw SecureStoreError(.invalidArgument, "\(source) can't be moved into itself")
      }
      if let occupant = new.occupant {
        guard replacing, entry.file != nil, occupant.file != entry.file else { throw .alreadyExists(destination) }
        guard occupant.file != nil else { throw .isDirectory(destination) }
        try relink(occupant, from: new.parent, to: .null, as: "")
      }
      try relink(entry, from: old.parent, to: new.parent, as: new.name)
    }
  }

  func remove(_ path: StorePath) throws(SecureStoreError) {
    guard !path.names.isEmpty else { throw SecureStoreError(.invalidArgument, "the top folder can't be removed") }
    func detach() throws(SecureStoreError) {
      let slot = try slot(for: path)
      guard let entry = slot.occupant else { throw .notFound(path) }
      try relink(entry, from: slot.parent, to: .null, as: "")
    }
    defer { folder.fillReserve() }
    do {
      try changing(detach)
    } catch {
      guard error.kind == .diskFull, folder.releaseReserve() else { throw error }
      try changing(detach)
    }
  }

  /// An entry outlives its file, so that a crash leaves no file that nobody would delete. That of a single file goes
  /// with the next change, which saves a commit. A folder's may be too many to burden a change with.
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
    try file.use { versions throws(SecureStoreError) in try versions.makeRootDurable() }
    for file in files { folder.removeFile(file) }
  }
}
