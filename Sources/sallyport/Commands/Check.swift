import SallyportConfiguration
import SallyportPolicy
import SallyportWire

extension Command {
  static let check = Command(
    name: "check", summary: "Validate the configuration and every file that it names",
    options: [.config, .noSecrets, .replay, .login, .json],
    example: "sallyport check --config new.yaml --replay transactions.log", run: runCheck)
}

extension Option {
  fileprivate static let replay = Option(
    flag: "--replay", valueName: "LOG",
    help: "List what the file would newly refuse or allow of the traffic in our log or Squid's; - is stdin")
  fileprivate static let login = Option(
    flag: "--login", help: "Also try the gateway's Kerberos login at the KDC")
}

/// The result of `check`.
private struct CheckSummary: Encodable {
  let listen: String
  let rules: Int
  let clientAuthorities: Int
  let tokens: Int
  /// The database's path, or its URL without a password.
  let registry: String?
  let apps: Int?
  let blockedProtocols: [String]
  let warnings: [String]
  /// The result of `--login`.
  var kerberos: String?
  var replay: ReplayReport?
  /// What `--no-secrets` has not looked at.
  var unchecked: [UncheckedSetting]?

  init(of configuration: ConfigurationOutline) {
    listen = configuration.listen.description
    rules = configuration.accessList.rules.count
    clientAuthorities = configuration.clientAuthorities.count
    tokens = configuration.userDirectory.tokenCount
    registry = configuration.database
    apps = configuration.entitlements.appCount
    blockedProtocols = configuration.blockedProtocols.versions.sorted().map(\.description)
    warnings = configuration.warnings
  }

  var rows: [(String, String)] {
    [
      ("listen", listen), ("rules", "\(rules)"), ("client authorities", "\(clientAuthorities)"),
      ("tokens", "\(tokens)"), ("registry", registry?.printable ?? "none"),
      ("apps", apps.map(String.init) ?? (registry == nil ? "none" : "any")),
      ("blocked protocols", blockedProtocols.isEmpty ? "none" : blockedProtocols.joined(separator: ", ")),
    ] + (kerberos.map { [("kerberos", $0.printable)] } ?? [])
  }
}

private func runCheck(_ arguments: Arguments) throws(CommandFailure) {
  let (configuration, login) = try arguments.has(.login) ? logIn(arguments) : (arguments.configurationOutline(), nil)
  var summary = CheckSummary(of: configuration)
  summary.kerberos = login
  if arguments.has(.noSecrets) { summary.unchecked = configuration.unchecked }
  if let log = arguments.value(of: .replay) { summary.replay = try ReplayReport(ofLogAt: log, under: configuration) }
  if arguments.has(.json) { return try Terminal.print(json: summary) }
  try Terminal.print("\(arguments.configurationPath) is valid.\n\(Terminal.columns(summary.rows))")
  if let unchecked = summary.unchecked {
    let rows = unchecked.map { ("\($0.key) (line \($0.line))", $0.reason) }
    try Terminal.print("\nLeft unchecked, for `sallyport check` where the gateway runs:\n\(Terminal.columns(rows))")
  }
  if let replay = summary.replay { try Terminal.print("\n" + replay.text) }
}

/// Loads the whole configuration, and tries its Kerberos login.
private func logIn(_ arguments: Arguments) throws(CommandFailure) -> (ConfigurationOutline, result: String?) {
  guard !arguments.has(.noSecrets) else {
    throw arguments.usageError("--login needs the keytab, which --no-secrets leaves unread")
  }
  let configuration = try arguments.configuration()
  guard let kerberos = configuration.kerberos else { throw arguments.usageError("--login needs a `kerberos` section") }
  do { return (ConfigurationOutline(of: configuration), try kerberos.tryLogin()) } catch {
    throw .failed("\(error)".printable)
  }
}
