/// One named step in the history of a database's schema, for ``SecureDatabase/migrate(_:)``.
public struct SQLMigration: Sendable {
  /// The name under which the database records the step. It must not change once an app has been released with it.
  public let name: String
  fileprivate let body: @Sendable (SecureDatabase) throws -> Void

  /// Creates a migration that runs one or several statements.
  public init(_ name: String, sql: String) {
    self.init(name) { try $0.execute(sql) }
  }

  /// Creates a migration that runs `body`, which is given the database and must use it from its own thread.
  public init(_ name: String, body: @escaping @Sendable (SecureDatabase) throws -> Void) {
    self.name = name
    self.body = body
  }
}

extension SecureDatabase {
  private static let migrationTable = "sallyport_migrations"

  /// Applies the migrations that the database doesn't have yet, in order, and returns their names.
  ///
  /// Each is one transaction, and is applied once even if several processes call this at the same time. Foreign keys are
  /// checked at its end and not enforced before that, so that rebuilding a table doesn't delete the rows that refer to it.
  ///
  /// - Throws: The error of the migration that failed, which leaves the earlier ones applied. Otherwise a
  ///   `SecureStoreError`: `unsupportedFormat` if the database has a migration that is not in the list, as after a newer
  ///   version of the app; `invalidArgument` for a repeated name, a changed order or a call in a transaction;
  ///   `constraint` if a migration leaves a foreign key broken; or what ``transaction(_:)`` throws.
  @discardableResult public func migrate(_ migrations: [SQLMigration]) throws -> [String] {
    let names = migrations.map(\.name)
    var seen: Set<String> = []
    if let repeated = names.first(where: { !seen.insert($0).inserted }) {
      throw SecureStoreError(.invalidArgument, "two migrations have the name \"\(repeated)\"")
    }
    return try connection.withTurn { opened in
      guard !connection.isInTransaction else {
        throw SecureStoreError(.invalidArgument, "migrations can't run in a transaction")
      }
      // A database that is up to date is only read, so opening it waits for no writer.
      var count = try readTransaction { try appliedCount(of: names) }
      var applied: [String] = []
      while count < migrations.count {
        try opened.connection.withoutForeignKeys { areEnforced in
          try transaction {
            // Another process may have been quicker.
            count = try appliedCount(of: names)
            guard count < migrations.count else { return }
            try apply(migrations[count], checkingForeignKeys: areEnforced)
            applied.append(names[count])
            count += 1
          }
        }
      }
      return applied
    }.get()
  }

  /// Returns the names of the migrations that the database has, in the order in which they were applied.
  ///
  /// - Throws: `SecureStoreError`, as ``execute(_:_:)`` does.
  public func appliedMigrations() throws(SecureStoreError) -> [String] {
    guard try !query("SELECT 1 FROM main.sqlite_schema WHERE name = ?", [.text(Self.migrationTable)]).isEmpty else {
      return []
    }
    return try query("SELECT name FROM main.\(Self.migrationTable) ORDER BY position", as: String.self)
  }

  /// Returns how many of `names` the database has, and throws unless they are the first ones and it has no others.
  private func appliedCount(of names: [String]) throws(SecureStoreError) -> Int {
    let applied = try appliedMigrations()
    if let unknown = Set(applied).subtracting(names).min() {
      throw SecureStoreError(
        .unsupportedFormat,
        "the database has the migration \"\(unknown)\", which this app doesn't know; a newer version may have written it"
      )
    }
    if let (found, expected) = zip(applied, names).first(where: { $0 != $1 }) {
      throw SecureStoreError(
        .invalidArgument,
        "the migration \"\(expected)\" is listed before \"\(found)\", which was applied first; add new ones at the end")
    }
    return applied.count
  }

  private func apply(_ migration: SQLMigration, checkingForeignKeys: Bool) throws {
    do {
      try migration.body(self)
      if checkingForeignKeys, let broken = try query("SELECT * FROM pragma_foreign_key_check LIMIT 1").first {
        let table: String = try broken.value("table")
        let parent: String = try broken.value("parent")
        throw SecureStoreError(.constraint, "a row of \(table) refers to a row that \(parent) doesn't have")
      }
    } catch let error as SecureStoreError {
      throw SecureStoreError(error.kind, "the migration \"\(migration.name)\" failed: \(error.description)")
    }
    let table = "main.\(Self.migrationTable)"
    try execute("CREATE TABLE IF NOT EXISTS \(table) (position INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)")
    try execute("INSERT INTO \(table) (name) VALUES (?)", [.text(migration.name)])
  }
}
