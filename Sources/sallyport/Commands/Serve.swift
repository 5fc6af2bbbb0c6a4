import SallyportConfiguration
import SallyportGateway

extension Command {
  static let serve = Command(
    name: "serve", summary: "Run the gateway until SIGTERM or Ctrl-C, then let running transactions finish",
    options: [.config], example: "sallyport serve --config /etc/sallyport/sallyport.yaml", run: runServe)
}

private func runServe(_ arguments: Arguments) throws(CommandFailure) {
  GatewayProcess.prepareProcess()
  let configuration = try arguments.configuration()
  do {
    try GatewayProcess(configuration, readFrom: arguments.configurationPath, version: Sallyport.version).run()
  } catch {
    throw .failed("\(error)")
  }
  endProcess(status: 0)
}
