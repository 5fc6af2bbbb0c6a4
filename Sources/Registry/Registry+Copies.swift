import Glibc

extension Registry {
  /// Writes a consistent copy as an SQLite file, while gateways go on using the registry. It never overwrites, and leaves
  /// no half.
  /// - Parameter draft: A new file beside the destination, which holds the copy until it is whole.
  package static func backUp(_ location: RegistryLocation, to destination: String, by draft: String) throws {
    defer { for path in files(ofDraft: draft) { unlink(path) } }
    switch location {
    case .file(let path):
      let source = try SQLite(path: path)
      try source.verify()
      _ = try SQLite(creating: draft)
      try writing(destination) { try source.copy(into: draft) }
    case .postgres(let address):
      try writing(destination) { try Postgres(at: address).copy(into: SQLite(creating: draft)) }
    }
    let descriptor = open(draft, O_RDONLY | O_CLOEXEC)
    defer { close(descriptor) }
    guard fsync(descriptor) == 0, link(draft, destination) == 0 else {
      throw RegistryError("cannot write \(destination): \(String(cString: strerror(errno)))")
    }
  }

  /// All that SQLite may create for a backup's draft.
  package static func files(ofDraft draft: String) -> [String] {
    [draft, draft + "-journal"]
  }

  /// A backup writes to no other file, and has read a source file whole before, so a fault of a disk is the copy's.
  private static func writing(_ destination: String, _ copy: () throws -> Void) throws {
    do {
      try copy()
    } catch let error as RegistryError {
      throw error.diskFault.map { RegistryError("cannot write \(destination): \($0)") } ?? error
    }
  }

  /// Puts all that a file holds into a database that has no registry yet, or else nothing. The file stays as it is.
  /// Gives the number of rows of each table.
  package static func move(_ path: String, to address: PostgresAddress) throws -> [String: Int] {
    let source = try SQLite(path: path)
    guard source.seize() else {
      throw RegistryError("\(path) is in use, and what is written to it later would be lost; stop its gateway first")
    }
    try source.verify()
    guard try source.version() > 0 else { throw RegistryError("\(path) holds no registry") }
    // Reading them checks their checksums.
    _ = try Registry(source).changes()
    return try Postgres(at: address).fill(from: source)
  }
}
