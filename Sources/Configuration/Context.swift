/// What the sections of one file share: where their paths start, and the warnings so far.
final class Context {
  private let path: String
  private(set) var warnings: [String] = []
  /// The files of certificates and revocation lists that have been read, by their paths.
  var certificateFiles: [String: OpenedCertificateFile] = [:]
  /// The paths of the files from which a private key was taken.
  var keyFiles: Set<String> = []

  init(path: String) {
    self.path = path
  }

  func warn(_ fault: Fault) {
    warnings.append(fault.description(in: path))
  }

  /// A relative path starts at the configuration's folder.
  func path(namedBy setting: Setting) throws(Fault) -> String {
    let written = try setting.text()
    guard !written.utf8.contains(0) else { throw setting.invalid("a path", fix: "remove the NUL character") }
    return written.hasPrefix("/") ? written : folderPrefix(of: path) + written
  }

  func contents(ofFileNamedBy setting: Setting) throws(Fault) -> [UInt8] {
    let path = try path(namedBy: setting)
    do {
      return try readFile(at: path)
    } catch {
      throw setting.fault(
        "cannot read \(path.quoted): \(error)",
        fix: "name a readable file; a relative path starts at the configuration's folder")
    }
  }
}

extension [Setting] {
  /// Each file is read once, however often an alias repeats its name.
  func contents<Item>(readBy read: (Setting) throws(Fault) -> [Item]) throws(Fault) -> [Item] {
    var seen: Set<String> = []
    var items: [Item] = []
    for file in self where seen.insert(try file.text()).inserted { items += try read(file) }
    return items
  }
}
