import SallyportPolicy

/// The state that sections share while one configuration is loaded: the folder at which their paths start, the files
/// that were read, and the warnings so far.
final class LoadContext {
  private let path: String
  private(set) var sources: SourceFiles
  /// Whether files that hold secrets are opened. If not, each reader of one notes its setting in `unchecked`.
  let readsSecrets: Bool
  var unchecked: [UncheckedSetting] = []
  private(set) var warnings: [String] = []
  /// The files of certificates and revocation lists that have been read, by their paths.
  var certificateFiles: [String: OpenedCertificateFile] = [:]
  /// The paths of the files from which a private key was taken.
  var keyFiles: Set<String> = []
  /// Whether `termination.ca` is yet to be made. If so, it is not read, and the hosts that need it are noted.
  var isMakingTerminationAuthority = false
  var hostsOfTerminationAuthority: [HostPattern] = []

  init(path: String, readsSecrets: Bool = true, sources: SourceFiles = SourceFiles()) {
    self.path = path
    self.readsSecrets = readsSecrets
    self.sources = sources
  }

  func warn(_ diagnostic: Diagnostic) {
    warnings.append(diagnostic.description(in: path))
  }

  /// Resolves the path in a setting. A relative path starts at the configuration's folder.
  func path(namedBy setting: Setting) throws(Diagnostic) -> String {
    let written = try setting.text()
    guard !written.utf8.contains(0) else { throw setting.invalid("a path", fix: "remove the NUL character") }
    let resolved = written.hasPrefix("/") ? written : folderPrefix(of: path) + written
    if let group = WatchedFiles(namedBy: setting) { sources.watch(resolved, as: group) }
    return resolved
  }

  func contents(ofFileAt path: String) throws(FileError) -> [UInt8] {
    try sources.read(path)
  }

  func configurationText() throws(Diagnostic) -> [UInt8] {
    do {
      return try contents(ofFileAt: path)
    } catch {
      throw Diagnostic(
        line: nil, problem: "cannot read the configuration: \(error)",
        fix: "name another file with --config, or write a new one with `sallyport init`")
    }
  }

  func contents(ofFileNamedBy setting: Setting) throws(Diagnostic) -> [UInt8] {
    let path = try path(namedBy: setting)
    do {
      return try contents(ofFileAt: path)
    } catch {
      throw setting.diagnostic(
        "cannot read \(path.quoted): \(error)",
        fix: "name a readable file; a relative path starts at the configuration's folder")
    }
  }
}

extension [Setting] {
  /// Reads the files that these settings name, and joins their items. Each file is read once, however often an alias
  /// repeats its name.
  func contents<Item>(readBy read: (Setting) throws(Diagnostic) -> [Item]) throws(Diagnostic) -> [Item] {
    var seen: Set<String> = []
    var items: [Item] = []
    for file in self where seen.insert(try file.text()).inserted { items += try read(file) }
    return items
  }
}
