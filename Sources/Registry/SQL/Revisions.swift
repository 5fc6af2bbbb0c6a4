import SallyportCrypto
import SallyportPolicy

extension Registry {
  /// Returns the rows that any process has written since the last call, or nil if there are none. At the first call,
  /// and when the database may have lost what was read earlier, it returns every row.
  package func changes() throws -> ChangedRows? {
    let (changes, position) = try database.transaction(.reading) {
      let position = try (epoch: database.epoch(), revision: currentRevision())
      return (try changedRows(upTo: position), position)
    }
    lastSeen = position
    return changes
  }

  private func changedRows(upTo position: (epoch: String, revision: Int)) throws(RegistryError) -> ChangedRows? {
    var since: Int?
    if let lastSeen, lastSeen.epoch == position.epoch, lastSeen.revision <= position.revision {
      since = lastSeen.revision
    }
    guard position.revision != since else { return nil }
    return try ChangedRows(
      isSnapshot: since == nil, devices: devices(writtenAfter: since), users: users(writtenAfter: since),
      disabledNames: disabledNames(writtenAfter: since),
      signingKeys: signingKeys())
  }

  /// Reads all rows that have a checksum, and throws if one is wrong. The file may be of an earlier format.
  func verifyChecksums(ofFormat version: Int) throws {
    _ = try disabledNames(writtenAfter: nil)
    _ = try signingKeys()
    try verifyDeviceChecksums()
    if version >= 3 { _ = try users(writtenAfter: nil) }
  }

  func nextRevision() throws(RegistryError) -> Int {
    try database.execute("UPDATE revision SET number = number + 1")
    return try currentRevision()
  }

  func currentRevision() throws(RegistryError) -> Int {
    guard let revision = try database.query("SELECT number FROM revision", read: { $0.integer(0) }).first else {
      throw .damaged(database.name, "it has no revision")
    }
    return revision
  }
}
