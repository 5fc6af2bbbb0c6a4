import SallyportClient

extension Command {
  static let serviceList = Command(
    name: "service list", summary: "List the services that this user's apps may provide on this machine",
    operands: [Operand(name: "ID", help: "Only the service with this id", isRequired: false)],
    options: [.usualStore, .via, .json], example: "sallyport service list --store ~/.sallyport",
    run: asyncCommand(runList))
}

private struct ServiceRow: TableRow {
  static let headings = ["SERVICE", "VERSION", "APP", "RUNNING"]

  let service: String
  let version: String?
  let app: String
  let running: Bool

  var cells: [String?] { [service, version, app, running ? "yes" : "no"] }
}

private func runList(_ arguments: Arguments) async throws(CommandFailure) {
  let device = try await arguments.authorizedDevice()
  let services = device.localServices
  let listed = device.listedServices(id: arguments.operands.first)
  let rows = listed.map {
    ServiceRow(service: $0.id, version: $0.version, app: $0.app, running: services.isRunning($0))
  }
  try Terminal.print(rows, named: "services", for: arguments)
}
