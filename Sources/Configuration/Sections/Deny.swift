import SallyportPolicy

/// `deny`: hosts, and files of them.
enum Deny {
  static func patterns(_ setting: Setting, in context: Context) throws(Fault) -> [HostPattern] {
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
