import SallyportCrypto
import SallyportPolicy

extension Registry {
  /// What any process has written since the last call; at the first, everything. Nil if that is nothing.
  package func changes() throws -> Changes? {
    let (changes, revision): (Changes?, Int) = try database.transaction(writing: false) {
      let revision = try currentRevision()
      guard revision != seenRevision else { return (nil, revision) }
      let changes = try Changes(
        devices: devices(writtenAfter: seenRevision), users: users(writtenAfter: seenRevision),
        signingKeys: signingKeys())
      return (changes, revision)
    }
    seenRevision = revision
    return changes
  }

  func nextRevision() throws(RegistryError) -> Int {
    try database.execute("UPDATE revision SET number = number + 1")
    return try currentRevision()
  }

  /// Changes when another process commits.
  func dataVersion() throws(RegistryError) -> Int? {
    try database.query("PRAGMA data_version") { $0.integer(0) }.first
  }

  /// Moves what was committed into the main file, so that a block outlasts the loss of the write-ahead log.
  func checkpoint() {
    _ = try? database.execute("PRAGMA wal_checkpoint(PASSIVE)")
  }

  static func copy(_ database: Database, into path: String) throws(RegistryError) {
    try database.execute("VACUUM INTO ?", Value(path))
  }

  private func currentRevision() throws(RegistryError) -> Int {
    guard let revision = try database.query("SELECT number FROM revision", read: { $0.integer(0) }).first else {
      throw .damaged(database.path, "it has no revision")
    }
    return revision
  }
}
