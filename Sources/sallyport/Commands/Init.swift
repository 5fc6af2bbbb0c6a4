import Glibc
import SallyportConfiguration
import SallyportCrypto
import SallyportWire

extension Command {
  static let initialize = Command(
    name: "init", summary: "Write a commented configuration, two CAs, certificates and an admin token",
    operands: [Operand(name: "DIR", help: "Where to write (default: here); nothing is overwritten", isRequired: false)],
    options: [.host, .state, .json], example: "sallyport init /etc/sallyport --host gateway.corp.example", run: runInit)
}

extension Option {
  fileprivate static let host = Option(
    flag: "--host", valueName: "NAME",
    help: "The name or address that devices dial; without it the gateway listens on loopback only")
  fileprivate static let state = Option(
    flag: "--state", valueName: "DIR",
    help: "Where the gateway keeps its database (default: state, beside the configuration)")
}

private func runInit(_ arguments: Arguments) throws(CommandFailure) {
  let folder = OutputFolder(path: arguments.operands.first ?? ".")
  let database = try database(in: arguments)
  let setup = try InitialSetup(host: host(in: arguments), database: database, auditLog: auditLog(beside: database))
  let files: [NewFile]
  do {
    files = try setup.files()
  } catch {
    throw .failed(error.description)
  }
  try folder.create(files)
  var written = files.map { (path: folder.path(of: $0.name), purpose: $0.purpose) }
  let ignoreFile = folder.path(of: GitIgnore.fileName)
  if completeGitIgnore(at: ignoreFile) {
    written.append((ignoreFile, "patterns that keep secrets and state out of git"))
  }

  if arguments.has(.json) {
    try Terminal.print(json: ["files": written.map(\.path)])
  } else {
    try Terminal.print("Wrote:\n" + Terminal.columns(written))
  }
  if let state = arguments.value(of: .state), let slash = state.dropLast().lastIndex(of: "/"),
    case let parent = String(state[...slash]), access(parent, F_OK) != 0
  {
    Terminal.note("warning: create \(parent.quoted) before serving; the gateway makes only the last folder of --state")
  }
  Terminal.note("\n" + setup.nextSteps(in: folder))
}

/// Returns whether the file was written to. The gateway works without it, so a failure is only a warning.
private func completeGitIgnore(at path: String) -> Bool {
  do {
    return try GitIgnore.complete(at: path)
  } catch {
    Terminal.note(
      "warning: cannot add to \(path.quoted), which must be a writable file and not a link: \(error); "
        + "before you commit, have git ignore \(GitIgnore.patterns.joined(separator: " "))")
    return false
  }
}

/// Returns the database's path for the new configuration. `--state` is made absolute, since in the file a relative path
/// would start at the file's folder, and not where the command was typed.
private func database(in arguments: Arguments) throws(CommandFailure) -> String {
  let name = "sallyport.db"
  guard let state = arguments.value(of: .state) else { return "state/\(name)" }
  let path = OutputFolder(path: state).path(of: name)
  guard !state.hasPrefix("/") else { return path }
  guard let here = getcwd(nil, 0) else { throw .failed("cannot find the working folder: \(systemError)") }
  defer { free(here) }
  return OutputFolder(path: String(cString: here)).path(of: path)
}

/// Returns the audit log's path. A gateway with `--state` may be unable to write beside its configuration, so it gets
/// the package's folder for logs, or else the folder of its database. A log's folder must exist.
private func auditLog(beside database: String) -> String {
  let state = String(database.dropLast("sallyport.db".count))
  let folders = (state == "/var/lib/sallyport/" ? ["/var/log/sallyport/"] : []) + (state.hasPrefix("/") ? [state] : [])
  return (folders.first { access($0, F_OK) == 0 } ?? "") + "audit.log"
}

private func host(in arguments: Arguments) throws(CommandFailure) -> Host? {
  guard let text = arguments.value(of: .host) else { return nil }
  guard let host = Host(text) else {
    throw arguments.usageError(
      "\(text.quoted) is not a name or an address; leave out scheme and port, and use the xn-- form if it is not ASCII")
  }
  return host
}
