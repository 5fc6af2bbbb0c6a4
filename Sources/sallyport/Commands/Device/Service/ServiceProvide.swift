import FoundationEssentials
import SallyportClient
import SallyportConfiguration
import SallyportCrypto
import SallyportSecureStore
import Synchronization

extension Command {
  static let serviceProvide = Command(
    name: "service provide", summary: "Offer a service to this user's other apps, and keep the files that they send",
    operands: [.serviceID], options: [.serviceVersion, .saveIn, .maximumSize, .usualStore, .via, .json],
    example: "sallyport service provide com.example.transfer-file --store ~/.notes", run: asyncCommand(runProvide))
}

extension Option {
  fileprivate static let maximumSize = Option(
    flag: "--max-size", valueName: "SIZE",
    help: "The most that a request's files may hold, as in 64MiB (default: 16GiB)")
}

@NetworkActor private func runProvide(_ arguments: Arguments) async throws(CommandFailure) {
  let maximumSize = try arguments.maximumSize()
  let device = try await arguments.authorizedDevice()
  try await mapFailure { @Sendable in try device.store.checkFolder(forReceivedFiles: arguments.inbox) }
  let service = arguments.ownService(of: device)
  let stop = StopRequest()
  device.reopenWithDelegateOnDemand()
  try await mapFailure { @Sendable in
    try await device.localServices.provide(service.id, version: service.version, maximumSize: maximumSize) { request in
      try await blocking { try answer(request, in: device.store, for: arguments) }
    }
  }
  Terminal.note("sallyport: providing \(service.title)".printable)
  Task {
    await reportStates(of: device)
    stop.request(status: 1)
  }
  let status = await stop.status()
  await device.localServices.withdraw(service.id, version: service.version)
  if status != 0 { throw .alreadyReported }
}

/// Held while a request is printed, since a pipe would mix the long lines of two.
private let output = Mutex(())

/// Keeps a request's files in a new folder, prints the request, and answers with the files' paths. It blocks.
private func answer(_ request: ServiceRequest, in store: SecureStore, for arguments: Arguments) throws
  -> ServiceResponse
{
  let folder = "\(arguments.inbox)/\(randomText(count: 12))"
  let names = request.fileNames
  let line = ServiceLine(
    app: request.app, method: request.method, parameters: request.parameters, files: names.map { "\(folder)/\($0)" })
  do {
    if !names.isEmpty { try store.createDirectory(at: folder, withIntermediateDirectories: true) }
    for (source, destination) in zip(request.files, line.files) { try store.moveItem(at: source, to: destination) }
    try output.withLock { _ in try arguments.has(.json) ? Terminal.print(json: line) : Terminal.print(line.summary) }
  } catch {
    // The caller is told that the request has failed, so nothing of it stays.
    try? store.removeItem(at: folder)
    Terminal.note(CommandFailure(error).message)
    throw error
  }
  let encoder = JSONEncoder()
  encoder.outputFormatting = .withoutEscapingSlashes
  return ServiceResponse(parameters: try encoder.encode(["files": line.files]))
}

/// Writes each change of the device's state to stderr, and returns when the device is wiped.
private func reportStates(of device: Device) async {
  var last = Device.State.authorized
  for await case .state(let state) in device.events where state != last {
    last = state
    let refusal =
      device.delegateThatReopens(state).map { "it opens again for a request while \($0) is unlocked" }
      ?? "requests are refused"
    Terminal.note("sallyport: the device's state is now \(state.rawValue)\(state == .authorized ? "" : "; \(refusal)")")
    if state == .wiped { return }
  }
}

extension ServiceLine {
  /// A request on one line.
  fileprivate var summary: String {
    ([app.printable, method.quoted, text?.quoted ?? base64] + files.map(\.quoted)).joined(separator: " ")
  }
}

extension Arguments {
  fileprivate func maximumSize() throws(CommandFailure) -> Int {
    guard let text = value(of: .maximumSize) else { return LocalServices.defaultMaximumSize }
    guard let size = bytes(inSize: text) else {
      throw usageError("--max-size takes a whole number and one of B, KiB, MiB or GiB, and not \(text.quoted)")
    }
    return size
  }

  /// Returns the service to provide. Its version may be left out if the administrator lists only one for this app.
  fileprivate func ownService(of device: Device) -> LocalService {
    let named = LocalService(id: operands[0], version: value(of: .serviceVersion), app: device.app ?? "")
    let listed = device.listedServices(id: named.id, version: named.version).filter { $0.app == named.app }
    if listed.count == 1 { return listed[0] }
    if !listed.contains(named) {
      let problem = "the local_services of \(named.app) lack \(named.title), so its requests are refused"
      Terminal.note("warning: \(problem)\(listed.isEmpty ? "" : "; give --service-version")".printable)
    }
    return named
  }
}
