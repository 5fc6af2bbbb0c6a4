extension UnlockedStore {
  /// Opens the file at `path`. With `isShared` false it has locks of its own, as a connection to a database needs.
  func file(at path: StorePath, creating: Bool = false, isShared: Bool = true) throws(SecureStoreError) -> EncryptedFile
  {
    while true {
      do {
        return try catalog.reading { () throws(SecureStoreError) in
          guard let id = try catalog.entry(at: path).file else { throw .isDirectory(path) }
          if isShared { return try sharedFile(id, at: path) }
          return try EncryptedFile(opening: id, in: folder, keyring: keyring, name: path.description)
        }
      } catch {
        guard creating, error.kind == .notFound else { throw error }
      }
      do {
        try addFile(at: path, replacing: false) { _ in }.get()
      } catch {
        guard error.kind == .alreadyExists else { throw error }
      }
    }
  }

  /// Opens a file that was open before the store was locked, wherever it has been moved. It has locks of its own.
  func reopenFile(_ id: FileID, name: String) throws(SecureStoreError) -> EncryptedFile {
    try catalog.reading { () throws(SecureStoreError) in
      guard try catalog.hasPath(to: id) else { throw .removedOrReplaced(name) }
      return try EncryptedFile(opening: id, in: folder, keyring: keyring, name: name)
    }
  }

  /// Creates a file with the content that `fill` writes. The file appears whole and durable, or not at all.
  func addFile<Failure>(at path: StorePath, replacing: Bool, fill: (EncryptedFile) throws(Failure) -> Void)
    throws(SecureStoreError) -> Result<Void, Failure>
  {
    // So that a wrong path is refused before the content is written.
    try catalog.reading { () throws(SecureStoreError) in
      _ = try catalog.lookUpDestination(forFile: path, replacing: replacing)
    }
    PendingFile.removeAbandoned(in: folder, catalog: catalog)
    folder.fillReserve()
    let pending = try PendingFile(in: folder, keyring: keyring, name: path.description)
    var isInCatalog: Bool? = false
    defer { pending.finish(isInCatalog: isInCatalog) }
    try register(pending)
    do throws(Failure) { try fill(pending.file) } catch { return .failure(error) }
    try check()
    try pending.makeDurable()
    do {
      try catalog.add(pending.id, at: path, replacing: replacing)
    } catch {
      // A commit can fail after it has taken effect.
      isInCatalog = try? catalog.contains(pending.id)
      throw error
    }
    isInCatalog = true
    return .success(())
  }

  func attributes(at path: StorePath) throws(SecureStoreError) -> ItemAttributes {
    let (entry, file) = try item(at: path)
    guard let file else { return ItemAttributes(kind: .directory, size: 0, microseconds: entry.modified) }
    return try file.reading { ItemAttributes(kind: .file, size: $0.size, microseconds: $0.modified) }
  }

  func items(in path: StorePath) throws(SecureStoreError) -> [(name: String, kind: ItemAttributes.Kind)] {
    try catalog.reading { () throws(SecureStoreError) in try catalog.items(in: catalog.directory(at: path)) }
  }

  func copy(_ source: StorePath, to destination: StorePath) throws(SecureStoreError) {
    guard !destination.isInside(source) else {
      throw SecureStoreError(.invalidArgument, "\(source) can't be copied into itself")
    }
    var waiting = [(source, destination)]
    while let (source, destination) = waiting.popLast() {
      try check()
      if let file = try item(at: source).file {
        try addFile(at: destination, replacing: false, fill: file.copy).get()
      } else {
        try catalog.makeDirectory(at: destination, withParents: false)
        waiting += try items(in: source).map { (source.appending($0.name), destination.appending($0.name)) }
      }
    }
  }

  private func item(at path: StorePath) throws(SecureStoreError) -> (entry: Catalog.Entry, file: EncryptedFile?) {
    try catalog.reading { () throws(SecureStoreError) in
      let entry = try catalog.entry(at: path)
      guard let id = entry.file else { return (entry, nil) }
      return (entry, try sharedFile(id, at: path))
    }
  }
}
