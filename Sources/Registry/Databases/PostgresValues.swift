import CPostgres

// Parameters and results, in PostgreSQL's binary form.

extension SQLParameter {
  /// The OID of the parameter's type: `int8`, `text` or `bytea`.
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

/// The one row of a `PGresult` in single-row mode.
struct PostgresRow: ResultRow {
  let result: OpaquePointer

  func optionalInteger(_ column: Int32) -> Int? {
    guard let bytes = value(column) else { return nil }
    let isNegative = (bytes.first ?? 0) >= 0x80
    return bytes.reduce(isNegative ? -1 : 0) { $0 << 8 | Int($1) }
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
