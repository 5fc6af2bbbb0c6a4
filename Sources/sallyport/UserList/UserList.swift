import Glibc
import SallyportConfiguration

/// The users of a file: one a line, or CSV of user and groups.
struct UserList {
  struct Holder: Encodable {
    let user: String
    var groups: [String] = []
  }

  /// Where a header has several, the earliest of these counts.
  private static let userHeadings: [String] = [
    "user", "username", "userid", "login", "upn", "userprincipalname", "email", "emailaddress", "mail", "users", "name",
  ]
  private static let groupHeadings: [String] = ["group", "groups"]
  private static let largestFile: Int = 8 << 20

  private(set) var holders: [Holder] = []

  /// `-` is stdin.
  init(path: String) throws(Failure) {
    do throws(CSV.Fault) {
      try add(CSV(Self.contents(of: path)).rows[...])
    } catch {
      throw Failure(
        status: Failure.wrongUsage, message: "sallyport: cannot take users from \(path.quoted): \(error.problem)")
    }
  }

  private mutating func add(_ allRows: ArraySlice<(line: Int, cells: [String])>) throws(CSV.Fault) {
    var (rows, userColumn, groupColumns): (_, Int, [Int]?) = (allRows, 0, nil)
    if let first = rows.first, case let headings = first.cells.map({ $0.lowercased().filter(\.isLetter) }),
      Self.isHeader(first.cells)
    {
      guard let column = Self.userHeadings.compactMap({ headings.firstIndex(of: $0) }).first else {
        throw CSV.Fault(problem: "the header has no column named user")
      }
      (userColumn, groupColumns) = (column, headings.indices.filter { Self.groupHeadings.contains(headings[$0]) })
      rows.removeFirst()
      Terminal.note("Line \(first.line) is a header; users come from its column \(first.cells[column].quoted).")
    }
    let headerWidth = groupColumns == nil ? 0 : allRows.first?.cells.count ?? 0
    for (line, cells) in rows {
      guard cells.indices.contains(userColumn), !cells[userColumn].isEmpty else {
        throw CSV.Fault(problem: "line \(line) has no user")
      }
      // Groups that were typed without quotes run on past the header's last column.
      let runsOn = groupColumns?.last == headerWidth - 1
      let groups = cells.indices.filter { (groupColumns?.contains($0) ?? ($0 > 0)) || (runsOn && $0 >= headerWidth) }
        .flatMap { cells[$0].split { $0 == "," || $0 == ";" || $0.isNewline } }.map { String($0.trimmed) }
      holders.append(Holder(user: cells[userColumn], groups: groups.filter { !$0.isEmpty }))
    }
    guard !holders.isEmpty else { throw CSV.Fault(problem: "it names no user") }
  }

  /// `users` and `mail` are common names of groups, and `user1` is a user's.
  private static func isHeader(_ cells: [String]) -> Bool {
    let words = cells.map { $0.lowercased().filter { !" -_".contains($0) } }
    return userHeadings.contains(words[0]) || words.contains(where: groupHeadings.contains)
      || (words[0].hasSuffix("name") && words.contains(where: userHeadings.contains))
  }

  private static func contents(of path: String) throws(CSV.Fault) -> [UInt8] {
    let descriptor = path == "-" ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC)
    guard descriptor >= 0 else { throw CSV.Fault(problem: systemError) }
    defer { if path != "-" { close(descriptor) } }
    var (contents, block): ([UInt8], [UInt8]) = ([], Array(repeating: 0, count: 64 << 10))
    while case let count = read(descriptor, &block, block.count), count != 0 {
      if count < 0, errno == EINTR { continue }
      guard count > 0 else { throw CSV.Fault(problem: systemError) }
      contents += block[..<count]
      guard contents.count <= largestFile else {
        throw CSV.Fault(problem: "it is larger than \(largestFile >> 20) MiB")
      }
    }
    return contents
  }
}
