import Glibc
import SallyportCrypto
import SallyportPolicy
import SallyportWire

/// Durable state: devices, users, keys, push channels and the audit log. Every call blocks, and all come from one thread at a time.
/// All of the SQL is in the folder of that name.
package final class Registry {
  let database: Database
  /// Up to which `changes` has reported. Nil before the first.
  var seenRevision: Int?
  var seenDataVersion: Int?
  var knownSigningKeys: [String: SigningKey] = [:]

  /// Creates the file and its folder on first use, and brings an older format up to date.
  package init(path: String) throws {
    for slash in path.indices where path[slash] == "/" { mkdir(String(path[..<slash]), 0o700) }
    // SQLite would let everybody read it, and it holds signing keys.
    if access(path, F_OK) != 0 { try Self.createPrivateFile(at: path) }
    database = try Database(path: path)
    try Schema.prepare(database)
  }

  /// Runs `body` as one transaction, which is on disk when this returns. If anything throws, none of it is.
  package func write<Result>(_ body: (Change) throws -> Result) throws -> Result {
    try checkPlace()
    let result = try database.transaction(writing: true) {
      try body(Change(database: database, revision: nextRevision(), time: Instant.unixTime))
    }
    checkpoint()
    return result
  }

  func checkPlace() throws(RegistryError) {
    guard !database.hasMoved else { throw RegistryError("the registry \(database.path) has been removed or replaced") }
  }

  /// Writes a consistent copy while gateways go on using the registry. It never overwrites, and leaves no half.
  package static func backUp(_ path: String, to destination: String) throws(RegistryError) {
    let (source, draft) = (try Database(path: path), "\(destination).\(randomText(count: 8)).partial")
    try Schema.verify(source)
    try createPrivateFile(at: draft)
    defer { unlink(draft) }
    do {
      try copy(source, into: draft)
    } catch {
      throw RegistryError("cannot write \(destination): \(error)")
    }
    let descriptor = open(draft, O_RDONLY | O_CLOEXEC)
    defer { close(descriptor) }
    guard fsync(descriptor) == 0, link(draft, destination) == 0 else {
      throw RegistryError("cannot write \(destination): \(String(cString: strerror(errno)))")
    }
  }

  private static func createPrivateFile(at path: String) throws(RegistryError) {
    let descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0o600)
    guard descriptor >= 0 else { throw RegistryError("cannot create \(path): \(String(cString: strerror(errno)))") }
    close(descriptor)
  }
}

/// The inside of a writing transaction.
package struct Change {
  let database: Database
  let revision: Int
  /// In seconds since 1970.
  package let time: Int
}
