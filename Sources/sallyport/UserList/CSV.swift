import SallyportConfiguration

/// Rows of cells, as spreadsheets save them.
struct CSV {
  struct Fault: Error {
    let problem: String
  }

  /// Each with the line where it starts. Cells are trimmed, and rows of empty cells are left out.
  private(set) var rows: [(line: Int, cells: [String])] = []

  /// The separator is a comma, a semicolon or a tab: whichever comes first outside quotes.
  init(_ bytes: [UInt8]) throws(Fault) {
    var rest = try Substring(Self.text(of: bytes))
    var (separator, cells, cell, line, firstLine): (Character?, [String], String, Int, Int) = (nil, [], "", 1, 1)
    while true {
      let character = rest.popFirst()
      if character == "\"", cell.trimmed.isEmpty {
        guard let quoted = Self.takeQuoted(from: &rest) else {
          throw Fault(problem: "line \(line) leaves a quote open")
        }
        cell = quoted
        line += quoted.count(where: \.isNewline)
      } else if let character, separator.map({ $0 == character }) ?? ",;\t".contains(character) {
        separator = character
        cells.append(String(cell.trimmed))
        cell = ""
      } else if let character, !character.isNewline {
        cell.append(character)
      } else {
        cells.append(String(cell.trimmed))
        // Some exports tell Excel their separator in this way.
        let isHint = line == 1 && cells == ["sep=", ""]
        if !isHint, cells.contains(where: { !$0.isEmpty }) { rows.append((firstLine, cells)) }
        guard character != nil else { return }
        line += 1
        (cells, cell, firstLine) = ([], "", line)
      }
    }
  }

  private static func takeQuoted(from rest: inout Substring) -> String? {
    var text = ""
    while let character = rest.popFirst() {
      if character == "\"" {
        guard rest.first == "\"" else { return text }
        rest.removeFirst()
      }
      text.append(character)
    }
    return nil
  }

  /// A guess at another encoding would issue keys to misspelt names.
  private static func text(of bytes: [UInt8]) throws(Fault) -> String {
    let text: String?
    if bytes.starts(with: [0xFF, 0xFE]), bytes.count.isMultiple(of: 2) {
      let units = stride(from: 2, to: bytes.count, by: 2).map { UInt16(bytes[$0]) | UInt16(bytes[$0 + 1]) << 8 }
      text = String(validating: units, as: UTF16.self)
    } else {
      text = String(validating: bytes.dropFirst(bytes.starts(with: [0xEF, 0xBB, 0xBF]) ? 3 : 0), as: UTF8.self)
    }
    guard let text, !text.utf8.contains(0) else { throw Fault(problem: "it is not UTF-8 text; save it as CSV UTF-8") }
    return text
  }
}
