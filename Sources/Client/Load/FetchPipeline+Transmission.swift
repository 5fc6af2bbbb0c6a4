import FoundationEssentials
import SallyportDeviceCore
import SallyportMetrics
import SallyportTransport
import SallyportWire

extension FetchPipeline {
  private static let retryLimit = 3

  func withCookies(_ request: Request, to target: HTTPURL) async throws -> FetchResult {
    let fetched = try await transmit(try await addingCookies(to: request, for: target), to: target)
    await keepCookiesAndHSTS(of: fetched.response, to: request, at: target)
    return fetched
  }

  private func transmit(_ request: Request, to target: HTTPURL) async throws -> FetchResult {
    var retries = 0
    var backoff = Backoff()
    while true {
      var head = try RequestHead(request.method, target, fields: request.headers.encoded())
      head.upgrade = upgrade
      head.acceptsTrailers = request.acceptsTrailers
      let attempt = job.newAttempt(head)
      attempt.isHostLimited = upgrade == nil
      var exchange: ClientExchange?
      do {
        let started = try await start(head, of: request, to: target, recordingIn: attempt)
        exchange = started
        let response = Response(try await started.response(), from: request.url)
        job.noteProgress()
        if attempt.isForwarded, started.gatewayOutcome != nil { throw await started.readRefusal() }
        return FetchResult(
          response: response, body: started, attempt: attempt, requestFields: request.headers, exchange: started)
      } catch let error as ClientError {
        exchange?.close()
        attempt.status = error.gatewayStatus
        if exchange == nil || head.isIdempotent, error.isGatewayDown, configuration.waitsForConnectivity {
          job.discard(attempt)
          log?.retrying(after: error)
          try await job.untimed { [pause = backoff.next()] in try await session.clock.sleep(for: pause) }
          continue
        }
        retries += 1
        let isLostPush = attempt.fetchType == .serverPush
        guard retries <= Self.retryLimit, error.code != .cancelled,
          isLostPush || exchange?.mayRepeat(after: error, isIdempotent: head.isIdempotent) ?? error.isUnprocessed
        else { throw error }
        log?.retrying(after: error)
      }
    }
  }

  private func start(
    _ head: RequestHead, of request: Request, to target: HTTPURL, recordingIn attempt: RequestAttempt
  ) async throws
    -> ClientExchange
  {
    try await job.proceed()
    if upgrade == nil, let pushed = await session.pushes.claim(for: request, to: target) {
      attempt.fetchType = .serverPush
      job.atEnd(pushed.close)
      return attempt.attach(pushed)
    }
    var head = head
    let upload = try await Upload(request, for: job)
    head.hasBody = upload != nil && upload?.statedLength != 0
    // RFC 9110 §8.6: these methods state even an empty body, or servers answer 411.
    head.contentLength = upload.map(\.statedLength) ?? (["POST", "PUT", "PATCH"].contains(request.method) ? 0 : nil)
    try await job.proceed()
    let exchange = try await session.router.start(head, to: target.origin, recordingIn: attempt)
    job.atEnd(exchange.close)
    job.noteProgress()
    exchange.onPush = { [pushes = session.pushes] in pushes.add($1, for: $0, causedBy: request, to: target.origin) }
    if head.hasBody { upload?.start(on: exchange) }
    return exchange
  }
}
