import Glibc
import SallyportCrypto
import SallyportWire

/// Durable state: devices, users, keys, push channels and the audit log. Every call blocks, and all come from one thread
/// at a time. All statements are in the folder `SQL`.
package final class Registry {
  let database: any Database
  /// Up to which `changes` has reported. Nil before the first.
  var seen: (era: String, revision: Int)?
  var knownSigningKeys: [String: SigningKey] = [:]

  init(_ database: any Database) {
    self.database = database
  }

  /// Creates it on first use, and brings an older format up to date. If no PostgreSQL server answers, that waits for the
  /// first call which reaches one.
  package convenience init(at location: RegistryLocation) throws {
    switch location {
    case .file(let path):
      for slash in path.indices where path[slash] == "/" { mkdir(String(path[..<slash]), 0o700) }
      let database = try SQLite(creating: path)
      try database.prepareSchema()
      self.init(database)
    case .postgres(let address):
      let database = Postgres(at: address)
      database.preparation = { try $0.prepareSchema() }
      // A wrong password or format won't mend itself.
      if address.isAnswering { try database.connection() }
      self.init(database)
    }
  }

  /// Whether other machines use it too.
  package var isShared: Bool { database is Postgres }

  /// Nil unless it is shared.
  package func newsFeed() -> NoticeListener? {
    (database as? Postgres).map(NoticeListener.init)
  }

  /// Runs `body` as one transaction, which is on disk when this returns. If `body` throws, none of it is.
  package func write<Result>(_ body: (RegistryTransaction) throws -> Result) throws -> Result {
    try database.transaction(.writing) {
      try body(RegistryTransaction(database: database, revision: nextRevision(), time: Instant.unixTime))
    }
  }
}

/// The inside of a writing transaction.
package struct RegistryTransaction {
  let database: any Database
  let revision: Int
  /// In seconds since 1970.
  package let time: Int
}
