import Glibc
import SallyportConfiguration

/// The users of a file: one a line with their groups, or a directory's export with a header.
struct UserList {
  /// A user who is to get an access key.
  struct Entry: Encodable, Equatable {
    let user: String
    var groups: [String] = []
  }

  /// The command-line options that say how to read the file.
  struct Options {
    var userColumn: String?
    var groupsColumn: String?
    var mayHaveHeader = true
  }

  private static let maxFileSize = 8 << 20

  private(set) var entries: [Entry] = []
  /// Notes for the operator on how the file was read, and on what was skipped.
  private(set) var notes: [String] = []

  /// Reads the file at `path`, or stdin for `-`.
  init(path: String, options: Options) throws(CommandFailure) {
    do throws(CSV.ParseError) {
      self = try UserList(Self.contents(of: path), options: options)
    } catch {
      throw CommandFailure(
        status: CommandFailure.usageStatus,
        message: "sallyport: cannot take users from \(path.quoted): \(error.problem)")
    }
  }

  init(_ bytes: [UInt8], options: Options) throws(CSV.ParseError) {
    let table = try UserTable(CSV(bytes), options: options)
    let columns = try UserColumns(of: table, options: options)
    var skipped = table.titles
    var closedAccounts: [String] = []
    var hasUnjoinedGroups = false
    for row in table.rows {
      if row.isComment || row.cells == table.header?.cells {
        skipped.append(row)
      } else if try Self.allowsSignIn(row, columns: columns) {
        let groupCells = columns.groupCells(of: row)
        hasUnjoinedGroups = hasUnjoinedGroups || groupCells.contains(where: GroupNames.isUnjoinedList)
        guard let groups = GroupNames.listed(in: groupCells.filter { !GroupNames.isUnjoinedList($0) }) else {
          throw CSV.ParseError(problem: "line \(row.line) has a group whose distinguished name is malformed")
        }
        entries.append(Entry(user: try Self.user(of: row, in: table, columns: columns), groups: groups))
      } else {
        closedAccounts.append(row[columns.user])
      }
    }
    if let header = table.header { notes.append(Self.headerNote(of: header, as: columns)) }
    if !skipped.isEmpty {
      notes.append("Lines that name no user are skipped: \(skipped.map { "\($0.line)" }.abridged).")
    }
    if !closedAccounts.isEmpty {
      notes.append(
        "No key for accounts that the file doesn't show as enabled: \(closedAccounts.map(\.quoted).abridged).")
    }
    if hasUnjoinedGroups {
      notes.append("The export has a type's name where groups should be; in PowerShell, join them with -join ';'.")
    }
    guard !entries.isEmpty else {
      throw CSV.ParseError(
        problem: closedAccounts.isEmpty ? "it names no user" : "it names no user whose account is enabled")
    }
  }

  private static func allowsSignIn(_ row: CSV.Row, columns: UserColumns) throws(CSV.ParseError) -> Bool {
    for (column, kind) in columns.states {
      guard let isAllowed = kind.allowsSignIn(row[column]) else {
        throw CSV.ParseError(
          problem: "line \(row.line) has \(row[column].quoted) for whether the account is enabled; write TRUE or FALSE")
      }
      if !isAllowed { return false }
    }
    return true
  }

  private static func user(of row: CSV.Row, in table: UserTable, columns: UserColumns) throws(CSV.ParseError) -> String
  {
    let user = row[columns.user]
    guard let header = table.header else {
      guard !user.isEmpty else { throw CSV.ParseError(problem: "line \(row.line) has no user") }
      return user
    }
    guard !user.isEmpty else {
      throw CSV.ParseError(
        problem: "line \(row.line) has no user under \(header[columns.user].quoted); --user-column picks another column"
      )
    }
    if ColumnHeading(user).isKnown, row.isPlainlyHeader {
      throw CSV.ParseError(problem: "line \(row.line) is a second header; import each table by itself")
    }
    let firstWord = user.prefix { !" :".contains($0) }.lowercased()
    if row.line == table.rows.last?.line, ["total", "totals"].contains(firstWord) {
      throw CSV.ParseError(problem: "line \(row.line) is a total, not a user; delete it")
    }
    return user
  }

  private static func headerNote(of header: CSV.Row, as columns: UserColumns) -> String {
    let groups = columns.groups.isEmpty ? "none" : columns.groups.map { header[$0].quoted }.abridged
    return "Line \(header.line) is a header; users come from its column \(header[columns.user].quoted), "
      + "and groups from \(groups)."
  }

  private static func contents(of path: String) throws(CSV.ParseError) -> [UInt8] {
    let descriptor = path == "-" ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC)
    guard descriptor >= 0 else { throw CSV.ParseError(problem: systemError) }
    defer { if path != "-" { close(descriptor) } }
    var contents: [UInt8] = []
    var block: [UInt8] = Array(repeating: 0, count: 64 << 10)
    while case let count = read(descriptor, &block, block.count), count != 0 {
      if count < 0, errno == EINTR { continue }
      guard count > 0 else { throw CSV.ParseError(problem: systemError) }
      contents += block[..<count]
      guard contents.count <= maxFileSize else {
        throw CSV.ParseError(problem: "it is larger than \(maxFileSize >> 20) MiB")
      }
    }
    return contents
  }
}

extension [String] {
  /// The first twenty names, and how many more there are.
  var abridged: String {
    let shown = prefix(20)
    return shown.joined(separator: ", ") + (shown.count < count ? " and \(count - shown.count) more" : "")
  }
}
