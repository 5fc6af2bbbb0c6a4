import SallyportPolicy

extension Audience {
  private static let kinds = ["group", "user", "app"]

  /// Reads an `allow` list. An empty one names nobody.
  init(setting: Setting) throws(Diagnostic) {
    self.init()
    for item in setting.items { try add(item) }
  }

  private mutating func add(_ item: Setting) throws(Diagnostic) {
    if case .mapping = item.content { throw Self.spaceDiagnostic(in: item) }
    let word = try item.text()
    let parts = word.utf8.split(separator: UInt8(ascii: ":"), maxSplits: 1, omittingEmptySubsequences: false).map {
      String(Substring($0))
    }
    switch (parts[0].lowercased(), parts.count) {
    case ("everyone", 1): isEveryone = true
    case ("group", 2): groups.insert(try Self.name(parts[1], in: item))
    case ("user", 2): users.insert(try Self.name(parts[1], in: item))
    case ("app", 2): apps.insert(try Self.name(parts[1], in: item))
    default:
      let name =
        word.count < 40 && word.allSatisfy { $0.isLetter || $0.isNumber || "@._-".contains($0) } ? word : "NAME"
      throw item.invalid("a group, a user or an app", fix: "write group:\(name), user:\(name), app:\(name) or everyone")
    }
  }

  /// Checks a name for typing mistakes. A name may hold spaces and commas, so only these few can be detected.
  private static func name(_ text: String, in item: Setting) throws(Diagnostic) -> String {
    guard !text.isEmpty else { throw item.invalid("complete", fix: "write a name after the colon") }
    guard !text.hasPrefix(" ") else { throw spaceDiagnostic(in: item) }
    if text.utf8.contains(UInt8(ascii: ":")),
      kinds.contains(where: { text.contains(" \($0):") || text.contains(",\($0):") })
    {
      throw item.invalid("one name", fix: "write a list with brackets and commas, as in [group:staff, user:bob]")
    }
    return text
  }

  private static func spaceDiagnostic(in item: Setting) -> Diagnostic {
    item.diagnostic("an entry has a space after its colon", fix: "write it as one word, as in group:staff")
  }
}
