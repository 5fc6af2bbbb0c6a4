/// One row of a query's result.
public struct SQLRow: Equatable, Sendable {
  /// The names of the columns, in order.
  public let columns: [String]
  /// A value for each column.
  public let values: [SQLValue]

  /// The value of a column, counted from 0. As with an array, the column must exist.
  public subscript(index: Int) -> SQLValue { values[index] }

  /// The value of the first column of exactly that name; nil if there is no such column.
  public subscript(column: String) -> SQLValue? { columns.firstIndex(of: column).map { values[$0] } }
}
