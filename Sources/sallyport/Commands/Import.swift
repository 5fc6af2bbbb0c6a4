import Glibc
import SallyportConfiguration

extension Command {
  static let importSquid = Command(
    name: "import", summary: "Turn a squid.conf into a configuration that opens no more, and list what is left out",
    operands: [Operand(name: "FILE", help: "The squid.conf; the files that it names are read too")],
    options: [.base, .out, .json],
    example: "sallyport import /etc/squid/squid.conf --config sallyport.yaml --out imported.yaml", run: runImport)
}

extension Option {
  fileprivate static let base = Option(
    flag: "--config", valueName: "FILE",
    help: "Keep all of this configuration but its servers; it is only read (default: what init writes)")
  fileprivate static let out = Option(
    flag: "--out", valueName: "FILE", help: "Write the configuration to this new file, and not to stdout")
}

/// The result of `import`.
private struct ImportSummary: Encodable {
  let configuration: String
  /// The file that was written.
  let out: String?
  /// The number of entries in `servers`.
  let rules: Int
  let hasSuggestion: Bool
  let notCarriedOver: [ImportNotes.Note]
}

private func runImport(_ arguments: Arguments) throws(CommandFailure) {
  let base = try baseConfiguration(at: arguments.value(of: .base))
  let imported = try SquidImport(path: arguments.operands[0])
  let summary = ImportSummary(
    configuration: imported.configuration(basedOn: base), out: arguments.value(of: .out),
    rules: imported.rules.servers.count, hasSuggestion: imported.suggestion != nil, notCarriedOver: imported.notes)
  if let path = summary.out {
    try create(path, with: summary.configuration + "\n", likeFileAt: arguments.value(of: .base))
  }
  if arguments.has(.json) { return try Terminal.print(json: summary) }
  if summary.out == nil { try Terminal.print(summary.configuration) }

  for note in imported.notes { Terminal.note(note.text) }
  let destination = summary.out.map { " into \($0.quoted)" } ?? ""
  Terminal.note(
    "Imported\(destination). Entries of servers: \(summary.rules). Directives not carried over, or only in part: "
      + "\(imported.notes.count).")
  if imported.rules.servers.contains(where: { !$0.except.isEmpty }) {
    Terminal.note("Check the names in `except`: one that the gateway spells otherwise keeps nobody out.")
  }
  if summary.hasSuggestion {
    Terminal.note("A comment below the servers suggests wider rules. They open more than Squid did.")
  }
}

private func baseConfiguration(at path: String?) throws(CommandFailure) -> ConfigurationText {
  do {
    if let path { return try ConfigurationText(path: path) }
    let initial = InitialSetup(host: nil, database: "state/sallyport.db", auditLog: "audit.log").configuration
    return try ConfigurationText(initial, path: Configuration.defaultFileName)
  } catch {
    throw CommandFailure(status: CommandFailure.usageStatus, message: error.description)
  }
}

/// Writes a new file. It is no more open than the configuration whose contents it has.
private func create(_ path: String, with text: String, likeFileAt base: String?) throws(CommandFailure) {
  var status = stat()
  let mode = base.map { stat($0, &status) == 0 ? status.st_mode & 0o644 : 0o600 } ?? 0o644
  let descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL, mode)
  guard descriptor >= 0 else {
    let reason = errno == EEXIST ? "it already exists; name another file" : systemError
    throw .failed("cannot create \(path.quoted): \(reason)")
  }
  defer { close(descriptor) }
  guard write(text, to: descriptor), fsync(descriptor) == 0 else {
    let reason = systemError
    unlink(path)
    throw .failed("cannot write \(path.quoted): \(reason)")
  }
}
