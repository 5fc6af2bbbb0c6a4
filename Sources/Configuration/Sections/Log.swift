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
  }
}

extension Configuration.Log {
  init(setting: Setting, in context: LoadContext) throws(Diagnostic) {
    let section = try setting.section(keys: ["transactions", "queries"])
    transactions = try Destination(setting: section["transactions"], in: context)
    includesQueries = try section["queries"]?.flag() ?? false
  }
}

extension Configuration.Log.Destination {
  fileprivate init(setting: Setting?, in context: LoadContext) throws(Diagnostic) {
    guard let setting, case let word = try setting.keyword(), word != "stdout" else {
      self = .standardOutput
      return
    }
    self = word == "none" ? .discarded : .file(try Self.path(namedBy: setting, in: context))
  }

  private static func path(namedBy setting: Setting, in context: LoadContext) throws(Diagnostic) -> String {
    // Nobody who writes `off` wants a file of that name.
    if try ["stderr", "syslog", "-"].contains(setting.keyword()) || (try? setting.flag()) != nil {
      throw setting.invalid("a destination", fix: "write stdout, none, or a path such as ./transactions.log")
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
