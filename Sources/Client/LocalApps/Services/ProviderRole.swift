import FoundationEssentials
import SallyportBroker
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportSecureStore
import SallyportTransport

/// An app as the provider of services to others.
@NetworkActor final class ProviderRole {
  struct Offer {
    let maximumSize: Int
    let handler: @Sendable (ServiceRequest) async throws -> ServiceResponse
  }

  /// A request whose handler is running.
  private struct RunningRequest {
    let service: LocalAppsView.Service
    let peer: PeerApp
    let connection: BrokerConnection
  }

  /// How long a caller may take to send, or to take, one piece of a file. It may be waiting for its disk.
  private static let transferTimeout = Duration.seconds(120)

  var offers: [LocalAppsView.Service: Offer] = [:]
  private unowned let apps: LocalApps
  private var running = SlotTable<RunningRequest>()

  init(of apps: LocalApps) {
    self.apps = apps
  }

  var roles: [Broker.Role] {
    offers.keys.map { .provider(service: $0.id, version: $0.version, app: apps.snapshot.names?.app) }
  }

  /// Takes the request's files, runs the handler, and sends its answer.
  func serve(
    _ service: LocalAppsView.Service, method: String, content: ServiceContent, from peer: PeerApp,
    on connection: BrokerConnection
  ) async throws {
    guard let offer = offers[service] else { throw BrokerRefusal(.notOffered) }
    let check: @Sendable () throws -> Void = { [apps] in
      try apps.requirePermission(toServe: service, to: peer)
      apps.noteTransfer()
    }
    try check()
    guard content.totalSize <= offer.maximumSize else {
      throw BrokerRefusal(.tooLarge, message: "it takes at most \(offer.maximumSize) bytes of files")
    }
    apps.runtime?.noteActivity()
    apps.runtime?.note("service.request", ["service": .word(service.id), "app": .word(peer.app)])
    connection.timeout = Self.transferTimeout

    let inbox = content.files.isEmpty ? nil : try await blocking { [store = apps.store] in try Inbox(in: store) }
    let request = ServiceRequest(
      app: peer.app, method: method, parameters: content.parameters,
      files: content.files.map { "\(inbox?.path ?? "")/\($0.name)" })
    let answer: OutgoingContent
    do {
      try await connection.reply(Acknowledgement())
      try await connection.perform { try inbox?.receive(content.files, on: connection, checking: check) }
      try check()
      answer = try await run(
        offer, for: request, as: RunningRequest(service: service, peer: peer, connection: connection))
    } catch {
      try? await blocking { inbox?.remove() }
      throw error
    }
    // The answer's files are open, and can still be read if they are in the inbox.
    try? await blocking { inbox?.remove() }
    try await connection.reply(answer.content)
    // From here on the caller would take a refusal for the bytes of a file, so a failure only closes the connection.
    try? await connection.perform { try answer.sendFiles(on: connection, checking: check) }
  }

  /// Breaks off the requests whose handlers are running and that are no longer allowed, which cancels the handlers.
  ///
  /// They are not refused, since a refusal tells the caller that nothing has happened and that it may try again.
  func endForbiddenRequests() {
    for request in running.members
    where (try? apps.requirePermission(toServe: request.service, to: request.peer)) == nil {
      request.connection.close()
    }
  }

  /// Runs the handler, and opens the files of its answer.
  private func run(_ offer: Offer, for request: ServiceRequest, as entry: RunningRequest) async throws
    -> OutgoingContent
  {
    let slot = running.insert(entry)
    defer { running.remove(at: slot) }
    let response: ServiceResponse
    do { response = try await entry.connection.whileOpen { try await offer.handler(request) } } catch {
      throw error is BrokerError || error is ServiceError ? error : BrokerRefusal(.failed)
    }
    do {
      return try await blocking { [store = apps.store] in
        try OutgoingContent(parameters: response.parameters, files: response.files, in: store)
      }
    } catch {
      apps.runtime?.note("service.answer_failed", ["service": .word(entry.service.id), "code": .code(of: error)])
      let reason = (error as? ClientError)?.description ?? "one of its files can't be opened"
      throw BrokerRefusal(.failed, message: "its answer can't be sent: \(reason)")
    }
  }
}

extension LocalApps {
  /// Throws a refusal unless, at this moment, the administrator lets this app provide the service and the user use both apps.
  fileprivate nonisolated func requirePermission(toServe service: LocalAppsView.Service, to peer: PeerApp) throws {
    try requireAuthorized()
    let snapshot = snapshot
    guard let app = snapshot.names?.app, let view = snapshot.localApps, view[app]?.services.contains(service) == true
    else { throw BrokerRefusal(.notEntitled, message: "the administrator does not let it provide \(service.id)") }
    try view.requireEntitlement(to: peer.app)
  }
}
