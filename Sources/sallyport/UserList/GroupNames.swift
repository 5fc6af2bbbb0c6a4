import SallyportConfiguration

/// The parser of the groups that a user's cells list, by name or by distinguished name (RFC 4514).
enum GroupNames {
  /// A name, or one component of a distinguished name such as `OU=Groups`.
  private struct Token {
    let text: String
    let followsComma: Bool
  }

  /// Whether the cell is the type name that PowerShell writes in place of a list that it was not told to join.
  static func isUnjoinedList(_ cell: String) -> Bool {
    ["Microsoft.ActiveDirectory.Management.", "System.Collections.", "System.Object[]", "System.String[]"]
      .contains(where: cell.hasPrefix)
  }

  /// Returns the groups in the cells. A distinguished name is one group, named by its first CN. Returns nil if one of
  /// them is malformed.
  static func listed(in cells: [String]) -> [String]? {
    // A distinguished name that was typed without quotes is spread over several cells.
    let text = cells.map { ($0.contains("=") ? "," : ";") + $0 }.joined()
    var names: [String] = []
    // The type of the last token, while within a distinguished name.
    var previousType: String?
    for token in tokens(of: text[...]) {
      let type = token.text.firstIndex(of: "=").map { token.text[..<$0].lowercased() }
      let isNextName = type == "cn" && ["dc", "o", "c"].contains(previousType)
      if previousType != nil, token.followsComma, !isNextName {
        guard type != nil else { return nil }
        previousType = type
      } else if type == "cn" {
        guard let name = unescaped(token.text.dropFirst("cn=".count)), !name.isEmpty else { return nil }
        names.append(name)
        previousType = type
      } else {
        names.append(token.text)
        previousType = nil
      }
    }
    return names
  }

  private static func tokens(of text: Substring) -> [Token] {
    var rest = text
    var pieces: [Token] = []
    while let delimiter = rest.popFirst() {
      rest = rest.drop { $0 == " " }
      let token = takeToken(from: &rest)
      if !token.isEmpty { pieces.append(Token(text: token, followsComma: delimiter == ",")) }
    }
    return pieces
  }

  /// Removes the next token from `rest`, and leaves its delimiter there.
  private static func takeToken(from rest: inout Substring) -> String {
    var token = ""
    var isComponent = false
    while let character = rest.first, character != ",", character != ";", !character.isNewline {
      // Scripts also join distinguished names with a space or a bar.
      let precedesName = "| ".contains(character) && rest.dropFirst().prefix(3).lowercased() == "cn="
      if isComponent, precedesName { break }
      let length = isComponent && character == "\\" ? 2 : 1
      token += rest.prefix(length)
      rest = rest.dropFirst(length)
      isComponent = isComponent || character == "="
    }
    return String(token.trimmed)
  }

  /// Unescapes the value of a component. A backslash stands before a special character, or before a byte in
  /// hexadecimal.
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
