import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// One GET to a ping address. It is permitted, resolved and dialled as its channel's owner's own request would be. Unlike
/// that, it signs nobody on, since a server chose the URL, and leaves no record, since the URL may hold the token.
final class Ping: Transaction, ResponseDelegate {
  /// The reasons of Dynamics.
  enum Failure: Int, CaseIterable {
    case dns = 600
    case connection, certificate, timeout, invalidResponse, tokenLost

    init(_ outcome: Outcome) {
      self =
        switch outcome {
        case .dnsError, .dnsTimeout: .dns
        case .tlsCertificateError: .certificate
        case .httpResponseTimeout: .timeout
        case .httpProtocolError, .httpResponseIncomplete, .connectionTerminated: .invalidResponse
        default: .connection
        }
    }
  }

  /// Stands where a device's request would.
  private final class Nobody: IncomingStream {
    var delegate: (any StreamDelegate)?
    let isWritable = true

    func respond(_ head: ResponseHead) {}
    func send(_ bytes: Bytes) {}
    func finish(trailers: Fields?) {}
    func pauseReading() {}
    func resumeReading() {}
    func close() { delegate = nil }
  }

  enum Verdict: Equatable {
    case answered
    case failed(Failure)
    /// It says nothing of the server.
    case none
  }

  typealias Completion = (Verdict) -> Void

  /// A short body is read, which keeps the connection for the next ping.
  private static let bodyLimit = 16 << 10

  private let request: RequestHead
  private let completion: Completion
  private var hasRetried = false

  /// A device that is not in good standing could not be told, so nothing is sent for it.
  static func start(_ due: DuePing, on worker: Worker, completion: @escaping Completion) {
    guard let authority = worker.snapshot.deviceAuthority,
      let admission = try? worker.authenticator.admission(of: due.device, from: authority),
      admission.standing == .active
    else { return completion(.none) }
    let record = worker.recorder.newRecord(.request, start: .now)
    guard var request = try? PingAddress(due.url).request,
      let destination = worker.destinations.destination(of: request)
    else {
      return completion(.failed(.connection))
    }
    do {
      var permit = try Permit(for: admission.identity, to: destination, noting: record)
      try permit.checkPlaintext(under: worker.snapshot.configuration.accessList)
      if destination.isUpgraded { request.address(to: destination.origin) }
      request.fields.append("X-Good-GNP-Token", due.token.text)
      request.fields.append("User-Agent", "Sallyport")
      let ping = Ping(request, permit, record: record, on: worker, completion: completion)
      ping.begin()
      ping.attempt()
    } catch {
      completion(.failed(.connection))
    }
  }

  private init(
    _ request: RequestHead, _ permit: consuming Permit, record: TaskRecord, on worker: Worker,
    completion: @escaping Completion
  ) {
    self.request = request
    self.completion = completion
    super.init(permit, device: Nobody(), record: record, on: worker)
  }

  override var need: Attempt.Need { .exchange(canRepeat: true, mayReuse: !hasRetried) }

  override var route: Route {
    worker.snapshot.routes.request(to: permit.destination.origin, under: permit.rule, switchesProtocols: false)
  }

  override func carryOver(to renewed: borrowing Permit) throws(Termination) {
    guard download == nil, renewed.destination.origin == permit.destination.origin else { throw Termination(.revoked) }
  }

  override func newThrottle() -> Throttle? { nil }

  override func connected(to server: any OutgoingStream, isReused: Bool) {
    super.connected(to: server, isReused: isReused)
    server.responseDelegate = self
    server.request(request)
    server.finish(trailers: nil)
    setTimer(after: worker.snapshot.configuration.channels.pingTimeout)
  }

  func responseBegan() {}

  func received(_ head: consuming ResponseHead) {
    if !head.isInterim { respond(head) }
  }

  override func pipe(_ pipe: Pipe, received bytes: Bytes) {
    pipe.forward(bytes)
    if pipe.byteCount > Self.bodyLimit { end(Termination(.ok)) }
  }

  override func pipe(_ pipe: Pipe, endedWith trailers: Fields?) {
    end(Termination(.ok))
  }

  override func pipe(_ pipe: Pipe, failedWith failure: StreamFailure) {
    guard !hasRetried, !hasResponded, metrics.isReusedConnection else { return super.pipe(pipe, failedWith: failure) }
    hasRetried = true
    attemptAgain()
  }

  override func timerFired() {
    end(Termination(hasResponded ? .ok : .httpResponseTimeout))
  }

  override func closeDevice(with ending: Termination) {
    device.close()
  }

  override func report(_ ending: Termination) {
    switch metrics.status {
    case .some(200..<300): completion(.answered)
    case .some(let status): completion(.failed(status == 410 ? .tokenLost : .invalidResponse))
    case nil: completion([.revoked, .shutdown].contains(ending.outcome) ? .none : .failed(Failure(ending.outcome)))
    }
  }
}
