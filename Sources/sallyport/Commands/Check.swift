import SallyportConfiguration
import SallyportPolicy
import SallyportWire

extension Command {
  static let check: Command = Command(
    name: "check", summary: "Validate the configuration and every file that it names",
    options: [.config, .json], example: "sallyport check --config /etc/sallyport/sallyport.yaml", run: runCheck)
}

private struct Summary: Encodable {
  let listen: String
  let rules: Int
  let clientAuthorities: Int
  let tokens: Int
  let blockedProtocols: [String]
  let warnings: [String]

  init(of configuration: Configuration) {
    listen = configuration.listen.description
    rules = configuration.accessList.rules.count
    clientAuthorities = configuration.clientAuthorities.count
    tokens = configuration.directory.tokenCount
    blockedProtocols = configuration.blockedProtocols.versions.sorted().map(\.description)
    warnings = configuration.warnings
  }

  var rows: [(String, String)] {
    [
      ("listen", listen), ("rules", "\(rules)"), ("client authorities", "\(clientAuthorities)"),
      ("tokens", "\(tokens)"),
      ("blocked protocols", blockedProtocols.isEmpty ? "none" : blockedProtocols.joined(separator: ", ")),
    ]
  }
}

private func runCheck(_ arguments: Arguments) throws(Failure) {
  let summary = Summary(of: try arguments.configuration())
  if arguments.has(.json) { return try Terminal.print(json: summary) }
  try Terminal.print("\(arguments.configurationPath) is valid.\n\(Terminal.columns(summary.rows))")
}
