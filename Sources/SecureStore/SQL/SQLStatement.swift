import CSQLite
import FoundationEssentials

/// A compiled statement.
final class SQLStatement {
  /// The name of each parameter without its first character, or nil for a `?`.
  let parameterNames: [String?]
  private let handle: OpaquePointer
  private var columns: [String] = []
  /// The number of times that SQLite had compiled the statement again when `columns` was read. A change of the schema
  /// makes it do that, and may change the columns.
  private var recompilationCount: Int32?

  init(_ handle: OpaquePointer) {
    self.handle = handle
    parameterNames = (0..<sqlite3_bind_parameter_count(handle)).map { index in
      guard let name = sqlite3_bind_parameter_name(handle, index + 1), name.pointee != UInt8(ascii: "?") else {
        return nil
      }
      return String(cString: name + 1)
    }
  }

  deinit { sqlite3_finalize(handle) }

  var isReadOnly: Bool { sqlite3_stmt_readonly(handle) != 0 }
  var hasColumns: Bool { sqlite3_column_count(handle) > 0 }

  /// Binds a value to each parameter, and returns SQLite's status.
  func bind(_ values: [SQLValue]) -> Int32 {
    for (index, value) in zip(Int32(1)..., values) {
      let status = bind(value, at: index)
      guard status == SQLITE_OK else { return status }
    }
    return SQLITE_OK
  }

  /// Runs the statement up to its next row. Returns `SQLITE_ROW`, `SQLITE_DONE` or an error's status.
  func step() -> Int32 { sqlite3_step(handle) }

  /// Returns the row that `step` has reached.
  func currentRow() -> SQLRow {
    let indices = 0..<sqlite3_column_count(handle)
    let count = sqlite3_stmt_status(handle, SQLITE_STMTSTATUS_REPREPARE, 0)
    if count != recompilationCount {
      columns = indices.map { sqlite3_column_name(handle, $0).map { String(cString: $0) } ?? "" }
      recompilationCount = count
    }
    return SQLRow(columns: columns, values: indices.map(value))
  }

  /// Ends the run, which releases its locks and the copies of its parameters.
  func reset() {
    sqlite3_reset(handle)
    sqlite3_clear_bindings(handle)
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
