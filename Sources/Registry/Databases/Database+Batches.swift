import SallyportWire

// Statements for many rows at once, which spare PostgreSQL a round trip for each. Statements are prepared and kept, so
// they come in a few fixed sizes.

private let batchSizes = [200, 20, 1]

extension Database {
  /// Runs a statement for all the keys, in batches. `?...` stands for a batch, and follows the `leading` parameters.
  @discardableResult func query<Item>(
    _ sql: String, _ leading: [SQLParameter] = [], keys: some Sequence<String>,
    read: (any ResultRow) throws(RegistryError) -> Item
  ) throws(RegistryError) -> [Item] {
    var items: [Item] = []
    for batch in keys.distinctInSQL.batches {
      let statement = sql.replacingBatch(with: placeholders(batch.count))
      items += try query(statement, leading + batch.map(SQLParameter.init), read: read)
    }
    return items
  }

  func execute(_ sql: String, _ leading: [SQLParameter] = [], keys: some Sequence<String>) throws(RegistryError) {
    try query(sql, leading, keys: keys) { _ in }
  }

  /// Runs an INSERT for all the rows, in batches. `?...` stands for a batch.
  func insert(_ sql: String, rows: [[SQLParameter]]) throws(RegistryError) {
    for batch in rows.batches {
      let row = "(\(placeholders(batch.first?.count ?? 0)))"
      let values = Array(repeating: row, count: batch.count).joined(separator: ", ")
      _ = try run(sql.replacingBatch(with: values), Array(batch.joined())) { _ in }
    }
  }

  /// Inserts rows, and replaces those whose first column exists already.
  func upsert(into table: String, columns: String, rows: [[SQLParameter]]) throws(RegistryError) {
    guard !rows.isEmpty else { return }
    let names = columns.utf8.split { $0 == UInt8(ascii: ",") || $0 <= .space }.map(Substring.init)
    let assignments = names.dropFirst().map { "\($0) = excluded.\($0)" }.joined(separator: ", ")
    try insert(
      "INSERT INTO \(table) (\(columns)) VALUES ?... ON CONFLICT (\(names[0])) DO UPDATE SET \(assignments)", rows: rows
    )
  }
}

extension Sequence<String> {
  /// The strings without those that SQL would find equal, in their order. Swift's strings are equal when they look the
  /// same, and SQL's only when their bytes are.
  var distinctInSQL: [String] {
    var seen: Set<[UInt8]> = []
    return filter { seen.insert(Array($0.utf8)).inserted }
  }
}

private func placeholders(_ count: Int) -> String {
  Array(repeating: "?", count: count).joined(separator: ", ")
}

extension String {
  /// Returns the statement with its `?...` replaced. It compares bytes, since a search by characters takes several
  /// times as long as running the statement.
  fileprivate func replacingBatch(with placeholders: String) -> String {
    guard let offset = offsetOfBatch else { return self }
    let start = utf8.index(startIndex, offsetBy: offset)
    return self[..<start] + placeholders + self[utf8.index(start, offsetBy: 4)...]
  }

  private var offsetOfBatch: Int? {
    let bytes = utf8Span.span
    return bytes.indices.first {
      bytes[$0] == UInt8(ascii: "?") && bytes.extracting(droppingFirst: $0).starts(with: "?...")
    }
  }
}

extension Array {
  fileprivate var batches: [ArraySlice<Element>] {
    var rest = self[...]
    var batches: [ArraySlice<Element>] = []
    for size in batchSizes {
      while rest.count >= size {
        batches.append(rest.prefix(size))
        rest.removeFirst(size)
      }
    }
    return batches
  }
}
