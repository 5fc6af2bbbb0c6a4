import SallyportCrypto
import SallyportPolicy

extension Registry {
  /// What any process has written since the last call, and nil if that is nothing. At the first call, and when the
  /// database may have lost what was read earlier, it is everything.
  package func changes() throws -> ChangedRows? {
    let (changes, mark): (ChangedRows?, (String, Int)) = try database.transaction(.reading) {
      let era = try database.era()
      let revision = try currentRevision()
      let since = seen.flatMap { $0.era == era && $0.revision <= revision ? $0.revision : nil }
      guard revision != since else { return (nil, (era, revision)) }
      let changes = try ChangedRows(
        isWhole: since == nil, devices: devices(writtenAfter: since), users: users(writtenAfter: since),
        signingKeys: signingKeys())
      return (changes, (era, revision))
    }
    seen = mark
    return changes
  }

  func nextRevision() throws(RegistryError) -> Int {
    try database.execute("UPDATE revision SET number = number + 1")
    return try currentRevision()
  }

  private func currentRevision() throws(RegistryError) -> Int {
    guard let revision = try database.query("SELECT number FROM revision", read: { $0.integer(0) }).first else {
      throw .damaged(database.name, "it has no revision")
    }
    return revision
  }
}
