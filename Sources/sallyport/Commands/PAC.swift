import SallyportConfiguration
import SallyportControl
import SallyportPolicy
import SallyportWire

extension Command {
  static let pac = Command(
    name: "pac", summary: "Print a proxy auto-config file that sends the listed servers through the gateway",
    options: [.gatewayHost, .agent, .config, .noSecrets, .json],
    example: "sallyport pac --host gateway.corp.example > proxy.pac", run: runPAC)
}

extension Option {
  fileprivate static let agent = Option(
    flag: "--agent", valueName: "ADDR",
    help: "Send them to the agent on this loopback address and port; a port alone means 127.0.0.1")
}

private func runPAC(_ arguments: Arguments) throws(CommandFailure) {
  let address = arguments.has(.agent) ? try arguments.loopbackAddress(in: .agent) : nil
  let agent = address.map { Endpoint(.address($0.address), port: $0.port) }
  let configuration = try arguments.configurationOutline()
  let gateway = try arguments.gatewayEndpoint(
    publicURL: configuration.publicURL, certificate: configuration.certificate, listen: configuration.listen)
  let script = pacScript(for: configuration.accessList, gateway: gateway, agent: agent)
  guard arguments.has(.json) else { return try Terminal.print(script) }
  try Terminal.print(json: ["proxy": (agent ?? gateway).description, "script": script])
}

/// Returns the PAC file for these rules, and warns if it is too large.
func pacScript(for accessList: AccessList, gateway: Endpoint, agent: Endpoint? = nil) -> String {
  let script = PACFile(for: accessList).script(gateway: gateway, agent: agent)
  if script.utf8.count >= PACFile.chromiumSizeLimit {
    Terminal.note("warning: the file is over 1 MiB, which Chromium won't load; list domains as \"*.suffix\"")
  }
  return script
}
