import CSQLite
import FoundationEssentials

/// A compiled statement.
final class SQLStatement {
  private let handle: OpaquePointer

  init(_ handle: OpaquePointer) {
    self.handle = handle
  }

  deinit { sqlite3_finalize(handle) }

  var parameterCount: Int { Int(sqlite3_bind_parameter_count(handle)) }

  /// Runs the statement and returns SQLite's status, which is `SQLITE_DONE` for success.
  func run(_ parameters: [SQLValue], keepingRows: Bool, into rows: inout [SQLRow]) -> Int32 {
    defer {
      sqlite3_reset(handle)
      sqlite3_clear_bindings(handle)
    }
    for (index, value) in zip(Int32(1)..., parameters) {
      let status = bind(value, at: index)
      guard status == SQLITE_OK else { return status }
    }
    var columns: [String] = []
    while true {
      let status = sqlite3_step(handle)
      guard status == SQLITE_ROW else { return status }
      guard keepingRows else { continue }
      let indices = 0..<sqlite3_column_count(handle)
      if columns.isEmpty { columns = indices.map { sqlite3_column_name(handle, $0).map { String(cString: $0) } ?? "" } }
      rows.append(SQLRow(columns: columns, values: indices.map(value)))
    }
  }

  /// Binds one parameter. SQLite's limit on a value is below `Int32.max`, so it refuses a length that was clamped.
  private func bind(_ value: SQLValue, at index: Int32) -> Int32 {
    switch value {
    case .null: sqlite3_bind_null(handle, index)
    case .integer(let number): sqlite3_bind_int64(handle, index, number)
    case .real(let number): sqlite3_bind_double(handle, index, number)
    case .text(let text): shim_sqlite3_bind_text_copy(handle, index, text, Int32(clamping: text.utf8.count))
    case .blob(let data):
      data.withUnsafeBytes { shim_sqlite3_bind_blob_copy(handle, index, $0.baseAddress, Int32(clamping: $0.count)) }
    }
  }

  private func value(in column: Int32) -> SQLValue {
    func bytes(at start: UnsafeRawPointer?) -> UnsafeRawBufferPointer {
      UnsafeRawBufferPointer(start: start, count: start == nil ? 0 : Int(sqlite3_column_bytes(handle, column)))
    }
    return switch sqlite3_column_type(handle, column) {
    case SQLITE_INTEGER: .integer(sqlite3_column_int64(handle, column))
    case SQLITE_FLOAT: .real(sqlite3_column_double(handle, column))
    case SQLITE_TEXT: .text(String(decoding: bytes(at: sqlite3_column_text(handle, column)), as: UTF8.self))
    case SQLITE_BLOB: .blob(Data(bytes(at: sqlite3_column_blob(handle, column))))
    default: .null
    }
  }
}
