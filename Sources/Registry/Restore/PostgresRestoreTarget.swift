import Glibc

/// A PostgreSQL registry that a restore replaces, in one transaction.
final class PostgresRestoreTarget: RestoreTarget {
  let workingCopy = temporaryFile()
  let owner: FileOwner = .current
  private let isDryRun: Bool
  /// The connection that holds the lock.
  private let database: Postgres

  init(at address: PostgresAddress, isDryRun: Bool) {
    database = Postgres(at: address)
    self.isDryRun = isDryRun
  }

  func inspect(for _: String) throws -> RegistryPosition? {
    try database.connection()
    if !isDryRun {
      let inUse = "the registry \(database.name) is in use; stop all its gateways first"
      guard try database.excludeGateways() else { throw RegistryError(inUse) }
      guard !hasRunningOlderNode() else {
        throw RegistryError("\(inUse), and wait \(GatewayNode.silenceLimit + 1) seconds")
      }
    }
    return try? database.transaction(.reading) { try RegistryPosition(of: database) }
  }

  func replace(at time: Int) throws -> String? {
    let suffix = Self.suffix(at: time)
    let tables = try database.query("SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = 'sallyport'") {
      $0.text(0)
    }
    var clearing: String?
    var kept: String?
    if !tables.isEmpty, try mayRenameSchema() {
      clearing = "ALTER SCHEMA sallyport RENAME TO sallyport_replaced_\(suffix)"
      kept = "the schema sallyport_replaced_\(suffix)"
    } else if !tables.isEmpty {
      let file = "sallyport.db.replaced-\(suffix)"
      try Registry.backUp(.postgres(database.address), to: file, via: file + ".partial")
      clearing = "DROP TABLE \(tables.joined(separator: ", "))"
      kept = "./" + file
    }
    // A connection of its own has no statements that were prepared for the old tables.
    _ = try Postgres(at: database.address).importRegistry(from: SQLite(path: workingCopy), after: clearing)
    return kept
  }

  /// Whether this role could make the schema again. An administrator may have made it for a role that can't.
  private func mayRenameSchema() throws(RegistryError) -> Bool {
    try database.number(
      """
      SELECT count(*) FROM pg_namespace WHERE nspname = 'sallyport' AND pg_get_userbyid(nspowner) = current_user
      AND has_database_privilege(current_database(), 'CREATE')
      """) == 1
  }

  /// Whether a node of an earlier release is running. It holds no lock, so only its heartbeat shows it.
  private func hasRunningOlderNode() -> Bool {
    let sql = """
      SELECT count(*) FROM nodes WHERE extract(epoch FROM now()) - seen <= \(GatewayNode.silenceLimit)
      AND to_jsonb(nodes) ->> 'format_seen' IS DISTINCT FROM seen::text
      """
    return (try? database.number(sql)) ?? 0 > 0
  }
}
