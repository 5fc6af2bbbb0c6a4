import Glibc

/// The compiled statements of a connection, by their text.
struct SQLStatementCache {
  /// A statement's text, compared by its bytes, since strings that Swift calls equal may differ for SQLite.
  private struct Key: Hashable {
    let sql: String

    static func == (left: Key, right: Key) -> Bool {
      var left = left.sql
      var right = right.sql
      return left.withUTF8 { left in
        right.withUTF8 { right in
          guard left.count == right.count, let first = left.baseAddress, let second = right.baseAddress else {
            return left.count == right.count
          }
          return memcmp(first, second, left.count) == 0
        }
      }
    }

    func hash(into hasher: inout Hasher) {
      sql.utf8Span.span.withUnsafeBytes { hasher.combine(bytes: $0) }
    }
  }

  private static let countLimit = 128
  /// The length beyond which a statement is taken to be made for one use, and is not worth its memory.
  private static let lengthLimit = 16 << 10

  private var statements: [Key: SQLStatement] = [:]

  subscript(sql: String) -> SQLStatement? { statements[Key(sql: sql)] }

  mutating func insert(_ statement: SQLStatement, for sql: String) {
    guard sql.utf8.count <= Self.lengthLimit else { return }
    if statements.count == Self.countLimit { removeAll() }
    statements[Key(sql: sql)] = statement
  }

  mutating func removeAll() {
    statements = [:]
  }
}
