extension Configuration {
  /// The `log` section.
  package struct Log: Equatable, Sendable {
    package enum Destination: Equatable, Sendable {
      case discarded
      case standardOutput
      case file(String)
    }

    package let transactions: Destination
    /// Whether logged URLs keep their queries, which often hold secrets.
    package let includesQueries: Bool
    package var audit: Destination = .discarded
  }
}

extension Configuration.Log {
  init(setting: Setting, in context: LoadContext) throws(Diagnostic) {
    let section = try setting.section(keys: ["transactions", "queries", "audit"])
    func destination(_ key: String) throws(Diagnostic) -> Destination? {
      guard let setting = section[key] else { return nil }
      return try Destination(setting: setting, in: context)
    }

    transactions = try destination("transactions") ?? .standardOutput
    audit = try destination("audit") ?? .discarded
    includesQueries = try section["queries"]?.flag() ?? false
  }
}

extension Configuration.Log.Destination {
  /// Reads a destination.
  /// - Parameter isOpened: Whether the file is to be written, so that its folder must exist.
  init(setting: Setting, in context: LoadContext, isOpened: Bool = true) throws(Diagnostic) {
    switch try setting.keyword() {
    case "stdout": self = .standardOutput
    case "none": self = .discarded
    default: self = .file(try isOpened ? Self.path(namedBy: setting, in: context) : context.path(namedBy: setting))
    }
  }

  private static func path(namedBy setting: Setting, in context: LoadContext) throws(Diagnostic) -> String {
    // Nobody who writes `off` wants a file of that name.
    if try ["stderr", "syslog", "-"].contains(setting.keyword()) || (try? setting.flag()) != nil {
      let example = setting.name == "log.audit" ? "audit" : "transactions"
      throw setting.invalid("a destination", fix: "write stdout, none, or a path such as ./\(example).log")
    }
    let path = try context.path(namedBy: setting)
    let folder = folderPrefix(of: path)
    guard !isFolder(path) else { throw setting.diagnostic("\(path.quoted) is a folder", fix: "name a file in it") }
    if folder.isEmpty || isFolder(folder) { return path }
    let problem = "the folder \(folder.quoted) does not exist"
    guard !context.readsSecrets else { throw setting.diagnostic(problem, fix: "create it, or name another") }
    // A checkout lacks the folders of the gateway's machine, and git keeps no empty one.
    guard folder != path else { throw setting.diagnostic("\(path.quoted) is a folder", fix: "name a file in it") }
    context.leaveUnchecked(setting, because: "\(problem) here")
    return path
  }
}
