import CPostgres

// Parameters and results, in PostgreSQL's binary form.

extension Value {
  /// Those of `int8`, `text` and `bytea`.
  var typeID: Oid {
    switch self {
    case .integer: 20
    case .text: 25
    case .bytes: 17
    }
  }

  var binaryForm: [UInt8]? {
    switch self {
    case .integer(let number): number.map { withUnsafeBytes(of: Int64($0).bigEndian, Array.init) }
    // PostgreSQL's text holds no NUL. No name has a control character, so a search for one still finds nothing.
    case .text(let text): text?.utf8.map { $0 == 0 ? 0x1A : $0 }
    case .bytes(let bytes): bytes
    }
  }
}

struct PostgresRow: Row {
  let result: OpaquePointer

  func optionalInteger(_ column: Int32) -> Int? {
    value(column).map { bytes in bytes.reduce(bytes.first ?? 0 < 0x80 ? 0 : -1) { $0 << 8 | Int($1) } }
  }

  func optionalText(_ column: Int32) -> String? {
    value(column).map { String(decoding: $0, as: UTF8.self) }
  }

  func bytes(_ column: Int32) -> [UInt8] {
    value(column).map(Array.init) ?? []
  }

  private func value(_ column: Int32) -> UnsafeRawBufferPointer? {
    guard PQgetisnull(result, 0, column) == 0 else { return nil }
    return UnsafeRawBufferPointer(start: PQgetvalue(result, 0, column), count: Int(PQgetlength(result, 0, column)))
  }
}
