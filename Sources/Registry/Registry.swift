import Glibc
import SallyportCrypto
import SallyportWire

/// The location of a registry: an SQLite file or a PostgreSQL database.
package enum RegistryLocation: Sendable, Hashable, CustomStringConvertible {
  case file(String)
  case postgres(PostgresAddress)

  /// The path or URL, without a password.
  package var description: String {
    switch self {
    case .file(let path): path
    case .postgres(let address): address.description
    }
  }
}

/// The gateway's durable state: devices, users, keys, push channels and the audit log. Every call blocks, and all come
/// from one thread at a time. The statements are in the folder `SQL`, and the history's in `History`.
package final class Registry {
  let database: any Database
  /// The point up to which `changes` has reported. Nil before its first call.
  var lastSeen: (epoch: String, revision: Int)?
  var knownSigningKeys: [String: SigningKey] = [:]
  /// Where each transaction is logged once it has committed.
  package var auditLog: (any AuditLog)?
  var auditProgress = AuditLogProgress()

  init(_ database: any Database) {
    self.database = database
  }

  /// Opens the registry. It is created on first use, and an older format is migrated. If no PostgreSQL server takes
  /// writes or has a free connection, that waits for the first call which reaches one.
  package convenience init(at location: RegistryLocation) throws {
    switch location {
    case .file(let path):
      for slash in path.indices where path[slash] == "/" { mkdir(String(path[..<slash]), 0o700) }
      let database = try SQLite(creating: path)
      try database.prepareSchema()
      self.init(database)
    case .postgres(let address):
      let database = Postgres(at: address)
      database.isGateway = true
      database.schemaSetup = { try $0.prepareSchema() }
      try database.checkAccess()
      self.init(database)
    }
  }

  /// Whether other machines use it too.
  package var isShared: Bool { database is Postgres }

  /// Takes back what a full disk has cost the reserve, and returns the fraction of it that is held. Returns nil for
  /// PostgreSQL, which has none.
  package func refillReserve() -> Double? {
    guard let reserve = (database as? SQLite)?.reserve else { return nil }
    reserve.refill()
    return min(1, Double(reserve.available) / Double(DiskReserve.size))
  }

  /// Returns a listener for other nodes' writes, or nil unless the registry is shared.
  package func makeNoticeListener() -> NoticeListener? {
    (database as? Postgres).map(NoticeListener.init)
  }

  /// Runs `body` as one transaction, which is on disk when this returns. If `body` throws, none of it is. It may be
  /// run again if the disk is full.
  package func write<Result>(priority: WritePriority = .ordinary, _ body: (RegistryTransaction) throws -> Result) throws
    -> Result
  {
    if let auditLog, auditLog.isOn { return try write(to: auditLog, priority: priority, body) }
    return try database.transaction(.writing, priority: priority) {
      try body(RegistryTransaction(database: database, revision: nextRevision(), time: Instant.unixTime))
    }
  }
}

/// A transaction that writes to the registry. The rows that it writes carry its revision.
package struct RegistryTransaction {
  let database: any Database
  let revision: Int
  /// The time of the transaction, in seconds since 1970.
  package let time: Int
  /// The rows that it has written, if there is an audit log to tell.
  var journal: ChangeJournal?
}
