import SallyportConfiguration

/// The groups that a user's cells list, by name or by distinguished name (RFC 4514).
enum GroupNames {
  /// A name, or one component of a distinguished name such as `OU=Groups`.
  private struct Piece {
    let text: String
    let followsComma: Bool
  }

  /// What PowerShell writes in place of a list that it was not told to join.
  static func isUnjoinedList(_ cell: String) -> Bool {
    ["Microsoft.ActiveDirectory.Management.", "System.Collections.", "System.Object[]", "System.String[]"]
      .contains(where: cell.hasPrefix)
  }

  /// A distinguished name is one group, named by its first CN. Nil if one of them is malformed.
  static func listed(in cells: [String]) -> [String]? {
    // A distinguished name that was typed without quotes is spread over several cells.
    let text = cells.map { ($0.contains("=") ? "," : ";") + $0 }.joined()
    var names: [String] = []
    // The type of the last piece, while within a distinguished name.
    var previousType: String?
    for piece in pieces(of: text[...]) {
      let type = piece.text.firstIndex(of: "=").map { piece.text[..<$0].lowercased() }
      let isNextName = type == "cn" && ["dc", "o", "c"].contains(previousType)
      if previousType != nil, piece.followsComma, !isNextName {
        guard type != nil else { return nil }
        previousType = type
      } else if type == "cn" {
        guard let name = unescaped(piece.text.dropFirst("cn=".count)), !name.isEmpty else { return nil }
        names.append(name)
        previousType = type
      } else {
        names.append(piece.text)
        previousType = nil
      }
    }
    return names
  }

  private static func pieces(of text: Substring) -> [Piece] {
    var rest = text
    var pieces: [Piece] = []
    while let delimiter = rest.popFirst() {
      rest = rest.drop { $0 == " " }
      let piece = takePiece(from: &rest)
      if !piece.isEmpty { pieces.append(Piece(text: piece, followsComma: delimiter == ",")) }
    }
    return pieces
  }

  /// Leaves the delimiter in `rest`.
  private static func takePiece(from rest: inout Substring) -> String {
    var piece = ""
    var isComponent = false
    while let character = rest.first, character != ",", character != ";", !character.isNewline {
      // Scripts also join distinguished names with a space or a bar.
      let precedesName = "| ".contains(character) && rest.dropFirst().prefix(3).lowercased() == "cn="
      if isComponent, precedesName { break }
      let length = isComponent && character == "\\" ? 2 : 1
      piece += rest.prefix(length)
      rest = rest.dropFirst(length)
      isComponent = isComponent || character == "="
    }
    return String(piece.trimmed)
  }

  /// A backslash stands before a special character, or before a byte in hexadecimal.
  private static func unescaped(_ value: Substring) -> String? {
    var rest = value.utf8[...]
    var bytes: [UInt8] = []
    while let byte = rest.popFirst() {
      if byte != UInt8(ascii: "\\") {
        bytes.append(byte)
      } else if let digits = String(rest.prefix(2)), digits.allSatisfy(\.isHexDigit),
        let coded = UInt8(digits, radix: 16)
      {
        bytes.append(coded)
        rest = rest.dropFirst(2)
      } else if let special = rest.popFirst() {
        bytes.append(special)
      }
    }
    return String(validating: bytes, as: UTF8.self)
  }
}
