/// One of a registry's tables, as SQLite describes it.
private struct TableSchema {
  private static let rowsPerBatch = 200

  let name: String
  let columns: [(name: String, type: String)]

  static func all(in database: SQLite) throws -> [TableSchema] {
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    return try database.query(sql) { $0.text(0) }.filter(Schema.hasTable).map { name in
      let columns = try database.query("SELECT name, type FROM pragma_table_info(?)", [SQLParameter(name)]) {
        ($0.text(0), $0.text(1))
      }
      return TableSchema(name: name, columns: columns)
    }
  }

  /// Replaces the destination's rows with the source's, and returns how many there were.
  func copy(from source: any Database, to destination: any Database) throws(RegistryError) -> Int {
    let names = columns.map { "\"\($0.name.replacing("\"", with: "\"\""))\"" }.joined(separator: ", ")
    let insertion = "INSERT INTO \(name) (\(names)) VALUES ?..."
    var count = 0
    var batch: [[SQLParameter]] = []
    // The revision starts with a row.
    try destination.execute("DELETE FROM \(name)")
    _ = try source.run("SELECT \(names) FROM \(name)", []) { row throws(RegistryError) in
      let values: [SQLParameter] = zip(Int32(0)..., columns).map { index, column in
        switch column.type {
        case "INTEGER": .integer(row.optionalInteger(index))
        case "BLOB": .bytes(row.bytes(index))
        default: .text(row.optionalText(index))
        }
      }
      count += 1
      batch.append(values)
      guard batch.count == Self.rowsPerBatch else { return }
      try destination.insert(insertion, rows: batch)
      batch = []
    }
    try destination.insert(insertion, rows: batch)
    return count
  }
}

extension SQLite {
  /// Copies the database into a file, which must be empty.
  func copy(into path: String) throws(RegistryError) {
    try execute("VACUUM INTO ?", SQLParameter(Self.fileName(for: path)))
  }
}

extension Postgres {
  /// Copies the database into an SQLite file, which must be empty.
  func copy(into file: SQLite) throws {
    try transaction(.reading) {
      let version = try version()
      guard version > 0 else { throw RegistryError("\(name) holds no registry") }
      // It holds no lock that a node would wait for, and the file's disk may be slow.
      try execute(script: "SET LOCAL idle_in_transaction_session_timeout = 0")
      try file.transaction(.writing) {
        try file.migrate(to: version)
        for table in try TableSchema.all(in: file) { _ = try table.copy(from: self, to: file) }
      }
    }
  }

  /// Copies an SQLite registry into this database, and returns the number of rows of each table. An older format is
  /// migrated here, and not in the file.
  /// - Parameter clearing: A script that takes away the registry that is there, in the same transaction.
  func importRegistry(from file: SQLite, after clearing: String? = nil) throws -> [String: Int] {
    try transaction(.writing) {
      try acquire(.schema)
      if let clearing { try execute(script: clearing) }
      guard try version() == 0 else {
        throw RegistryError(
          "\(name) holds a registry already; if nothing in it is needed, stop its gateways and DROP SCHEMA sallyport CASCADE"
        )
      }
      try migrate(to: file.version())
      var counts: [String: Int] = [:]
      for table in try TableSchema.all(in: file) {
        counts[table.name] = try table.copy(from: file, to: self)
        guard table.columns.first?.name == "number", table.name != "revision" else { continue }
        try execute(
          "SELECT setval(pg_get_serial_sequence(?, 'number'), max(number)) FROM \(table.name)", SQLParameter(table.name)
        )
      }
      try migrate(to: Schema.version)
      return counts.filter { $0.key != "revision" }
    }
  }
}
