import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportWire

@testable import SallyportDeviceCore

struct SimulatedError: DeviceCallError, Equatable {
  static let unreachable = SimulatedError(isGatewayDown: true)
  static let reset = SimulatedError(mayBeRevocation: true)
  static let forbidden = SimulatedError(gatewayStatus: 403)
  static let unauthenticated = SimulatedError(gatewayStatus: 403, isUnauthenticated: true)
  static let notFound = SimulatedError(gatewayStatus: 404)

  var gatewayStatus: Int?
  var isGatewayDown = false
  var isUnauthenticated = false
  var mayBeRevocation = false
  var hasReachedPeer: Bool { gatewayStatus != nil }
}

/// One stream of events, which the test or the `MemoryGateway` writes to.
final class MemoryEventStream: EventStreamBody {
  let endpoint: DeviceEndpoint
  private let changed: AsyncCondition
  private var buffer = Data()
  private var end: Result<Void, SimulatedError>?

  init(at endpoint: DeviceEndpoint, on scheduler: SimulatedScheduler) {
    self.endpoint = endpoint
    changed = AsyncCondition(on: scheduler)
  }

  var isOpen: Bool { end == nil }

  func write(_ bytes: [UInt8]) {
    buffer += bytes
    changed.notify()
  }

  func finish(with error: SimulatedError? = nil) {
    end = end ?? error.map(Result.failure) ?? .success(())
    changed.notify()
  }

  func read() async throws -> Data? {
    try await changed.wait { !buffer.isEmpty || end != nil }
    defer { buffer = Data() }
    if !buffer.isEmpty { return buffer }
    try end?.get()
    return nil
  }

  func close() {
    buffer = Data()
    finish(with: .reset)
  }
}

/// A gateway with one device, and that device's transport to it.
final class MemoryGateway: DeviceTransport {
  struct Call {
    let endpoint: DeviceEndpoint
    let time: Double
    let body: String
  }

  static let unlockKey = "unlock-key"
  static let certificateLifetime = 4000
  static let signInLifetime = 1000

  var view: DeviceView
  var localAddresses: Set<IPAddress> = []
  /// The error with which every call fails.
  var outage: SimulatedError?
  /// The errors with which calls to single endpoints fail.
  var failures: [(endpoint: DeviceEndpoint, error: SimulatedError)] = []
  /// Whether a new stream of views starts with the current one.
  var sendsFirstView = true
  /// The CA that has issued the gateway's own certificate.
  var issuer = "CA1"
  /// The device that a login is answered with.
  var loginDevice = "d1"
  /// While it is closed, calls other than streams get no response.
  let responses: Gate
  let logs = MemoryLogs()

  private(set) var calls: [Call] = []
  private(set) var enrolment: DeviceEnrolment?
  private(set) var trusted: TrustedAuthorities?
  private(set) var isClosed = false
  /// The messages of each open channel that have not been acknowledged, by token.
  private(set) var queues: [String: [(id: Int, text: String)]] = [:]
  private let scheduler: SimulatedScheduler
  private var streams: [MemoryEventStream] = []

  init(on scheduler: SimulatedScheduler) {
    self.scheduler = scheduler
    responses = Gate(on: scheduler)
    view = .active
  }

  // MARK: For tests

  func calls(to endpoint: DeviceEndpoint) -> [Call] { calls.filter { $0.endpoint == endpoint } }

  func openStreams(at endpoint: DeviceEndpoint = .configuration) -> [MemoryEventStream] {
    streams.filter { $0.isOpen && $0.endpoint == endpoint }
  }

  /// Changes the view, and sends it to the device if that is connected.
  func update(_ change: (inout DeviceView) -> Void) {
    change(&view)
    for stream in openStreams() { stream.write(viewEvent) }
    scheduler.runUntilIdle()
  }

  func endStreams(with error: SimulatedError? = nil) {
    for stream in streams { stream.finish(with: error) }
    scheduler.runUntilIdle()
  }

  func goDown() {
    outage = .unreachable
    endStreams(with: .reset)
  }

  func push(_ text: String, id: Int, to token: String) {
    queues[token]?.append((id, text))
    emit(Self.messageEvent(text, id: id), on: token)
  }

  func emit(_ event: ServerSentEvent, on token: String) {
    for stream in openStreams(at: .channelEvents(token: token)) { stream.write(event.bytes) }
    scheduler.runUntilIdle()
  }

  func closeChannel(_ token: String, with event: ServerSentEvent = .channelClosed) {
    queues[token] = nil
    for stream in openStreams(at: .channelEvents(token: token)) {
      stream.write(event.bytes)
      stream.finish()
    }
    scheduler.runUntilIdle()
  }

  // MARK: DeviceTransport

  func use(_ enrolment: DeviceEnrolment?) {
    self.enrolment = enrolment
    trusted = enrolment?.trust
  }

  func trust(_ authorities: TrustedAuthorities) { trusted = authorities }
  func wouldAcceptGateway(under authorities: TrustedAuthorities) -> Bool { authorities.pem.contains(issuer) }
  func close() { isClosed = true }

  func send(_ body: Data?, to endpoint: DeviceEndpoint) async throws -> Data {
    let body = body ?? Data()
    try receive(endpoint, body: String(decoding: body, as: UTF8.self))
    try await responses.pass()
    return try JSONEncoder().encode(respond(to: endpoint, body: body))
  }

  func send(_ body: Data, to endpoint: DeviceEndpoint, at registration: EscrowContact.Registration) async throws -> Data
  {
    try await send(body, to: endpoint)
  }

  func openEventStream(at endpoint: DeviceEndpoint, query: String?, lastEventID: Int?) async throws
    -> any EventStreamBody
  {
    try receive(endpoint, body: query ?? lastEventID.map { "\($0)" } ?? "")
    let stream = MemoryEventStream(at: endpoint, on: scheduler)
    if case .channelEvents(let token) = endpoint {
      guard let queue = queues[token] else { throw SimulatedError.notFound }
      for (id, text) in queue where id > lastEventID ?? 0 { stream.write(Self.messageEvent(text, id: id).bytes) }
    } else if sendsFirstView {
      stream.write(viewEvent)
    }
    streams.append(stream)
    return stream
  }

  private var viewEvent: [UInt8] { ServerSentEvent(.configuration, data: Array(try! JSONEncoder().encode(view))).bytes }

  private static func messageEvent(_ text: String, id: Int) -> ServerSentEvent {
    ServerSentEvent(.message, id: "\(id)", data: Array(Data(text.utf8).base64EncodedData()))
  }

  private func receive(_ endpoint: DeviceEndpoint, body: String) throws {
    scheduler.expectOnActor()
    calls.append(Call(endpoint: endpoint, time: scheduler.seconds, body: body))
    if let error = outage ?? failures.first(where: { $0.endpoint == endpoint })?.error { throw error }
  }

  private func respond(to endpoint: DeviceEndpoint, body: Data) throws -> any Encodable {
    switch endpoint {
    case .configuration: return view
    case .activate: return issueCertificate()
    case .login:
      view.state = .active
      view.needsSignIn = nil
      view.signInBy = Timestamp(unixTime: Int(scheduler.date.timeIntervalSince1970) + Self.signInLifetime).text
      return LoginResponse(device: loginDevice, certificate: issueCertificate().certificate, user: "erin")
    case .renew:
      if view.state == .expired { view.state = .active }
      return issueCertificate()
    case .unlock:
      guard try JSONDecoder().decode(UnlockRequest.self, from: body).unlockKey == Self.unlockKey else {
        throw SimulatedError.forbidden
      }
      view.state = .active
      return DeviceIDResponse(device: "d1")
    case .confirmWipe: return DeviceIDResponse(device: "d1")
    case .deactivate:
      view.state = .wiped
      return DeviceIDResponse(device: "d1")
    case .authToken:
      return AuthTokenResponse(token: try JSONDecoder().decode(AuthTokenRequest.self, from: body).challenge ?? "")
    case .openChannel:
      let token = "t\(calls(to: .openChannel).count)"
      queues[token] = []
      return OpenChannelResponse(token: token, host: "push.test")
    case .closeChannel(let token):
      guard let queue = queues.removeValue(forKey: token) else { throw SimulatedError.notFound }
      return CloseChannelResponse(dropped: queue.count)
    case .acknowledge(let token):
      guard let queue = queues[token] else { throw SimulatedError.notFound }
      let last = try JSONDecoder().decode(AcknowledgementRequest.self, from: body).id ?? 0
      queues[token] = queue.filter { $0.id > last }
      return AcknowledgementResponse(freed: queue.count { $0.id <= last })
    case .routes, .channelEvents, .storePassword, .escrow, .recover, .lockout: throw SimulatedError.notFound
    case .vouch: throw SimulatedError.notFound
    case .logs(let endpoint): return try logs.respond(to: endpoint, body: body)
    }
  }

  /// A certificate here is just its expiry, in seconds since 1970.
  private func issueCertificate() -> EnrolmentResponse {
    let expiry = Int(scheduler.date.timeIntervalSince1970) + Self.certificateLifetime
    view.certificateExpires = Timestamp(unixTime: expiry).text
    view.renewAfter = Timestamp(unixTime: expiry - Self.certificateLifetime / 2).text
    return EnrolmentResponse(device: "d\(calls(to: .activate).count)", certificate: "\(expiry)")
  }
}

extension DeviceView {
  static var active: DeviceView {
    let expiry = Timestamp(unixTime: SimulatedScheduler.startTime + MemoryGateway.certificateLifetime)
    var view = DeviceView(
      device: "d1", user: "erin", state: .active, certificateExpires: expiry, renewAfter: expiry, renewBy: expiry,
      gatewayAuthorities: [], idleLock: nil, offlineLock: nil)
    view.app = App(id: "mail", config: .integer(1), servers: [])
    return view
  }
}
