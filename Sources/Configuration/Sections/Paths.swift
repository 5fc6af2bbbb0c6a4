import SallyportPolicy
import SallyportWire

extension PathRules {
  /// The most entries of one rule, since each request is compared with all of them.
  private static let entryLimit = 1000

  /// Reads the `paths` of an entry of `servers`.
  init(setting: Setting) throws(Diagnostic) {
    let items = try setting.nonEmptyItems()
    guard items.count <= Self.entryLimit else {
      throw setting.diagnostic("there are more than \(Self.entryLimit) entries", fix: "join some under one prefix")
    }
    var entries: [PathRule] = []
    for item in items {
      let entry = try PathRule(setting: item)
      if let earlier = entries.firstIndex(where: entry.conflicts) {
        throw item.diagnostic(
          "\(entry.description.excerpt) is already listed on line \(items[earlier].line)",
          fix: "join the two `allow` lists, or give the entries different `methods`; GET includes HEAD")
      }
      entries.append(entry)
    }
    self.init(entries)
  }
}

extension PathRule {
  fileprivate init(setting: Setting) throws(Diagnostic) {
    let section = try setting.section(keys: ["prefix", "methods", "allow"])
    let prefix = try section.required("prefix", example: "/admin")
    let methods = try section["methods"]?.nonEmptyItems().map(Self.method) ?? []
    let audience = try Audience(setting: section.required("allow", example: "[group:admins]"))
    guard let entry = PathRule(prefix: try prefix.text(), methods: Set(methods), audience: audience) else {
      throw prefix.invalid(
        "a plain path",
        fix: "write it like /admin, which covers all below it, without dot segments, `//` or any of * ? # ; \\")
    }
    self = entry
  }

  private static func method(_ item: Setting) throws(Diagnostic) -> String {
    let name = try item.text().uppercased()
    guard name.utf8.allSatisfy({ $0.isLetter || $0 == UInt8(ascii: "-") }) else {
      throw item.invalid("a method", fix: "write a list with brackets and commas, as in [POST, DELETE]")
    }
    return name
  }
}
