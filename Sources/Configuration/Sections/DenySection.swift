import SallyportPolicy

/// The `deny` section: hosts, and files of them.
enum DenySection {
  static func patterns(_ setting: Setting, in context: LoadContext) throws(Diagnostic) -> [HostPattern] {
    var patterns: [HostPattern] = []
    var files: [Setting] = []
    for item in setting.items {
      if case .mapping = item.content {
        files.append(try item.section(keys: ["file"]).required("file", example: "blocked.txt"))
      } else {
        patterns.append(try item.hostPattern())
      }
    }
    return try patterns + files.contents(readBy: context.deniedHosts)
  }
}
