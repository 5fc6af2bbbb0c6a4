import FoundationEssentials

/// The variables of os-release(5).
struct OSRelease {
  /// This machine's, as the file is now.
  static var local: OSRelease {
    OSRelease(
      text: ["/etc/os-release", "/usr/lib/os-release"].lazy
        .compactMap { try? String(contentsOfFile: $0, encoding: .utf8) }.first ?? "")
  }

  let text: String

  subscript(name: String) -> String? {
    let key = "\(name)="
    let line = text.split(whereSeparator: \.isNewline).last { $0.hasPrefix(key) }
    return line.map { Self.unquoted($0.dropFirst(key.count)) }
  }

  /// Removes a shell's quotes and backslashes.
  private static func unquoted(_ value: Substring) -> String {
    var rest = value
    let quote = rest.first == "\"" || rest.first == "'" ? rest.removeFirst() : " "
    var text = ""
    while let character = rest.popFirst(), character != quote {
      text.append(character == "\\" && quote != "'" ? rest.popFirst() ?? character : character)
    }
    return text
  }
}
