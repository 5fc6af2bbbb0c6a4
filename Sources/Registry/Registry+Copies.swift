import Glibc
import SallyportCrypto

extension Registry {
  /// Writes a consistent copy as an SQLite file, while gateways go on using the registry. It never overwrites, and leaves
  /// no half.
  package static func backUp(_ location: RegistryLocation, to destination: String) throws {
    let draft = "\(destination).\(randomText(count: 8)).partial"
    defer { unlink(draft) }
    switch location {
    case .file(let path):
      let source = try SQLite(path: path)
      try source.verify()
      _ = try SQLite(creating: draft)
      do { try source.copy(into: draft) } catch { throw RegistryError("cannot write \(destination): \(error)") }
    case .postgres(let address): try Postgres(at: address).copy(into: SQLite(creating: draft))
    }
    let descriptor = open(draft, O_RDONLY | O_CLOEXEC)
    defer { close(descriptor) }
    guard fsync(descriptor) == 0, link(draft, destination) == 0 else {
      throw RegistryError("cannot write \(destination): \(String(cString: strerror(errno)))")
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
