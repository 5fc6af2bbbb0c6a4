import SallyportMetrics
package import SallyportPolicy
package import SallyportTransport
package import SallyportWire

/// A plain HTTP client for the gateway's own requests without a body, such as a push channel's pings.
///
/// The request is decided, resolved and dialled as the identity's own would be. But it signs nobody on and leaves no
/// record, since somebody else chose its URL, and that may hold a secret.
package final class OutboundRequest: LiveTask {
  package struct Response {
    package let status: Int
    /// As much of the body as arrived within the limits.
    package var body: [UInt8] = []
    /// Whether `body` is the whole body.
    package var isComplete = false
  }

  package typealias Completion = (Result<Response, Termination>) -> Void

  private let worker: Worker
  private let request: RequestHead
  private let timeout: Interval
  private let bodyLimit: Int
  private let connector: UpstreamConnector
  private let completion: Completion
  private var permit: Permit
  private var exchange: UpstreamExchange?
  private var response: Response?
  private var hasRetried = false
  private var timer = Timer()
  /// The request's index among the worker's tasks, until it ends.
  private var index: Int?

  /// Sends a request that may be repeated. `completion` is called once, possibly before this returns. It gets a
  /// response whenever a final head has arrived, whatever becomes of the body.
  ///
  /// - Parameters:
  ///   - request: A head with a scheme and an authority.
  ///   - identity: Whose rights the request has.
  ///   - timeout: The limit on the time from connecting to the end of the response.
  ///   - bodyLimit: How many bytes of the body to read. Reading it all keeps the connection for the next request.
  ///   - worker: The worker on whose loop the caller is.
  ///   - completion: Takes the result.
  package static func send(
    _ request: RequestHead, as identity: Identity, timeout: Interval, bodyLimit: Int, on worker: Worker,
    completion: @escaping Completion
  ) {
    guard let destination = worker.destinations.destination(of: request) else {
      return completion(.failure(Termination(.badRequest)))
    }
    do {
      let permit = try Permit(destination.decide(request, for: identity), for: identity, to: destination)
      OutboundRequest(request, permit, timeout: timeout, bodyLimit: bodyLimit, on: worker, completion: completion)
        .start()
    } catch {
      completion(.failure(error))
    }
  }

  private init(
    _ request: consuming RequestHead, _ permit: consuming Permit, timeout: Interval, bodyLimit: Int, on worker: Worker,
    completion: @escaping Completion
  ) {
    let target = permit.destination.target
    if target.changesScheme || target.usesShortName { request.setOrigin(to: permit.origin) }
    let route = worker.upstreams.routes.request(to: permit.origin, under: permit.rule, switchesProtocols: false)
    connector = UpstreamConnector(along: route, with: permit, upstreams: worker.upstreams)
    self.request = request
    self.permit = permit
    self.timeout = timeout
    self.bodyLimit = bodyLimit
    self.worker = worker
    self.completion = completion
  }

  var identity: Identity { permit.identity }
  var isOpenTunnel: Bool { false }
  var bufferedBytes: Int { exchange?.stream.bufferedBytes ?? 0 }
  private var history: ServerHistory { worker.upstreams.histories.history(of: permit.destination) }

  /// A request that has been sent is short, and its sender will ask again, so it is ended rather than checked.
  func reauthorize() {
    guard index != nil else { return }
    do {
      let renewed = try worker.renew(permit, for: request, noting: nil)
      guard exchange == nil, renewed.origin == permit.origin else { return end(Termination(.revoked)) }
      permit = renewed
    } catch {
      return end(Termination(revokedFor: error))
    }
    let route = worker.upstreams.routes.request(to: permit.origin, under: permit.rule, switchesProtocols: false)
    connector.replan(along: route, with: permit)
    connect()
  }

  func end(_ termination: Termination) {
    guard let index = index.take() else { return }
    worker.tasks.remove(at: index)
    if termination.outcome.isServerFailure { history.record(termination) }
    abandonAttempt()
    completion(response.map(Result.success) ?? .failure(termination))
  }

  private func start() {
    index = worker.tasks.insert(self)
    connect()
  }

  private func connect() {
    abandonAttempt()
    let options = UpstreamConnector.ExchangeOptions(isRepeatable: true, mayReuseConnection: !hasRetried)
    connector.openExchange(options) { [self] result in
      switch result {
      case .connected(let exchange): send(on: exchange)
      case .tryAgain: connect()
      case .failed(let termination): end(termination)
      }
    }
  }

  private func send(on exchange: UpstreamExchange) {
    self.exchange = exchange
    if let version = exchange.stream.connectionDetails.tlsVersion { history.record(version, at: .now) }
    exchange.stream.delegate = self
    exchange.stream.responseDelegate = self
    exchange.stream.request(request)
    exchange.stream.finish(trailers: nil)
    timer.set(after: timeout, for: self, on: worker.loop)
  }

  private func abandonAttempt() {
    timer.cancel(on: worker.loop)
    connector.cancel()
    exchange.take()?.stream.close()
  }
}

extension OutboundRequest: ResponseDelegate, StreamDelegate, TimerDelegate {
  package func received(_ head: consuming ResponseHead) {
    guard !head.isInterim else { return }
    response = Response(status: head.status)
    history.recordResponse(at: .now)
  }

  package func streamReceived(_ bytes: Bytes) {
    guard (response?.body.count ?? 0) + bytes.count <= bodyLimit else { return end(Termination(.ok)) }
    response?.body.append(bytes)
  }

  package func streamEnded(trailers: Fields?) {
    response?.isComplete = true
    end(Termination(.ok))
  }

  /// A pooled connection may have gone stale, so the request gets one more try on a new one.
  package func streamFailed(_ failure: StreamFailure) {
    guard !hasRetried, response == nil, exchange?.isReused == true else {
      return end(Termination(ofServer: failure, hasResponded: response != nil))
    }
    hasRetried = true
    connect()
  }

  package func timerFired() {
    end(Termination(response == nil ? .httpResponseTimeout : .ok))
  }

  package func responseBegan() {}
  package func streamBecameWritable() {}
}
