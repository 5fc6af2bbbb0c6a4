import FoundationEssentials
import SallyportBroker
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportSecureStore

/// One call of another app's service, from finding the provider to saving its answer's files.
@NetworkActor struct ServiceCall {
  let apps: LocalApps
  let service: LocalService
  let method: String
  /// The folder that the answer's files are put under.
  let folder: String
  let maximumSize: Int
  let timeout: Duration

  func run(parameters: Data, files: [String]) async throws -> ServiceResponse {
    guard method.utf8.count <= ServiceContent.nameLimit else {
      throw ClientError(.tooLarge, "a method's name can have at most \(ServiceContent.nameLimit) bytes")
    }
    try requirePermission()
    let store = apps.store
    let request = try await blocking { [folder] in
      // Once the provider has answered, a wrong folder would cost the answer.
      try store.checkFolder(forReceivedFiles: folder)
      return try OutgoingContent(parameters: parameters, files: files, in: store)
    }
    let connection = try await connect(offering: request.content)
    defer { connection.close() }
    return try await connection.perform {
      try connection.sending { try request.sendFiles(on: connection, checking: checkTransfer) }
      let answer = try connection.read(BrokerReply<ServiceContent>.self).get()
      try requirePermission()
      return ServiceResponse(parameters: answer.parameters, files: try saveFiles(of: answer, from: connection))
    }
  }

  /// Returns a connection to the first process of the provider that agrees to take the request.
  private func connect(offering content: ServiceContent) async throws -> BrokerConnection {
    let broker = apps.broker
    var failure: (any Error)?
    for instance in try broker.instances(of: service.role) {
      do {
        guard let connection = try await apps.connect(to: instance, expecting: service.app, timeout: timeout) else {
          continue
        }
        let request = PeerRequest.call(service: service.service, method: method, content: content)
        _ = try await connection.ask(request, for: Acknowledgement.self)
        return connection
      } catch {
        try Task.checkCancellation()
        failure = error
      }
    }
    if let failure { throw failure }
    if broker.hasInstance(of: .provider(service: service.id, version: service.version, app: nil)) {
      throw ClientError(.providerLocked, "an app that offers \(service.id) is running, but has not been unlocked")
    }
    throw ClientError(.providerMissing, "the app \(service.app) is not running, or does not offer \(service.id)")
  }

  /// Receives the answer's files, which appear in a new folder all at once, and returns their paths. It blocks.
  private nonisolated func saveFiles(of answer: ServiceContent, from connection: BrokerConnection) throws -> [String] {
    guard !answer.files.isEmpty else { return [] }
    guard answer.totalSize <= maximumSize else {
      throw ClientError(.tooLarge, "the answer has more than \(maximumSize) bytes of files")
    }
    let inbox = try Inbox(in: apps.store)
    defer { inbox.remove() }
    try inbox.receive(answer.files, on: connection, checking: checkTransfer)
    try apps.store.createDirectory(at: folder, withIntermediateDirectories: true)
    try apps.store.moveItem(at: inbox.path, to: "\(folder)/\(inbox.name)")
    return answer.files.map { "\(folder)/\(inbox.name)/\($0.name)" }
  }

  private nonisolated func checkTransfer() throws {
    try requirePermission()
    apps.noteTransfer()
  }

  /// Throws unless, at this moment, the device is authorised and the administrator lists the service for its user.
  private nonisolated func requirePermission() throws {
    let snapshot = apps.snapshot
    // The caller of `run` replaces this with the error of the device's state.
    guard snapshot.state == .authorized else { throw ClientError.cancelled }
    guard snapshot.localApps?[service.app]?.services.contains(service.service) == true else {
      let version = service.version.map { " \($0)" } ?? ""
      throw ClientError(
        .notEntitled, "the user may not use the service \(service.id)\(version) of the app \(service.app)")
    }
  }
}

extension LocalService {
  var role: Broker.Role { .provider(service: id, version: version, app: app) }
}
