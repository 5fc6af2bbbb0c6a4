import FoundationEssentials
import SallyportClient
import SallyportConfiguration

extension Command {
  static let serviceCall = Command(
    name: "service call", summary: "Send a request and files to another app on this machine, and print its answer",
    operands: [.serviceID, Operand(name: "METHOD", help: "What the service is to do")],
    options: [.serviceVersion, .provider, .parameters, .file, .saveIn, .timeout, .usualStore, .via, .json],
    example: "sallyport service call com.example.transfer-file transferFile --file notes/plan.txt",
    run: asyncCommand(runCall))
}

extension Option {
  fileprivate static let provider = Option(
    flag: "--app", valueName: "APP", help: "The app to ask (default: the only provider, or the only one that runs)")
  fileprivate static let parameters = Option(flag: "--parameters", valueName: "TEXT", help: "The request's data")
  fileprivate static let file = Option(
    flag: "--file", valueName: "PATH", help: "A file of the store to send", isRepeatable: true)
  fileprivate static let timeout = Option(
    flag: "--timeout", valueName: "DURATION", help: "How long the other app may be silent (default: 60s)")
}

private func runCall(_ arguments: Arguments) async throws(CommandFailure) {
  let timeout = try arguments.seconds(of: .timeout) ?? 60
  let method = arguments.operands[1]
  let services = try await arguments.authorizedDevice().localServices
  let service = try arguments.provider(among: services)
  let response = try await mapFailure {
    do {
      return try await services.call(
        service, method: method, parameters: Data((arguments.value(of: .parameters) ?? "").utf8),
        files: arguments.values(of: .file), savingFilesIn: arguments.inbox, timeout: .seconds(timeout))
    } catch let error as ClientError {
      guard let cause = error.underlyingError as? ServiceError else { throw error }
      throw CommandFailure.failed("\(error) (\(error.code.rawValue), \(cause.code))".printable)
    }
  }
  let answer = ServiceLine(app: service.app, method: method, parameters: response.parameters, files: response.files)
  if arguments.has(.json) { return try Terminal.print(json: answer) }
  var lines = (answer.text ?? answer.base64).split(separator: "\n", omittingEmptySubsequences: false)
  if lines.last == "" { lines.removeLast() }
  for line in lines { try Terminal.print(String(line).printable) }
  for path in answer.files { Terminal.note("sallyport: saved \(path.quoted)") }
}

extension Arguments {
  /// Returns the only provider that the arguments allow, or else the only one of them that runs.
  fileprivate func provider(among services: LocalServices) throws(CommandFailure) -> LocalService {
    let app = value(of: .provider)
    let version = value(of: .serviceVersion)
    let listed = services.providers(of: operands[0], version: version).filter { app == nil || $0.app == app }
    guard !listed.isEmpty else {
      let wanted = LocalService(id: operands[0], version: version, app: app ?? "")
      let place = app.map { "the app \($0)" } ?? "any other app"
      throw CommandFailure(ClientError(.notEntitled, "the user may not use the service \(wanted.title) of \(place)"))
    }
    let running = listed.filter(services.isRunning)
    let candidates = running.isEmpty ? listed : running
    guard candidates.count == 1 else {
      let names = candidates.map { "\($0.title) of \($0.app)" }.joined(separator: ", ")
      throw usageError("choose with --app or --service-version among \(names)".printable)
    }
    return candidates[0]
  }
}
