import FoundationEssentials
import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// A response whose body has yet to be read.
@NetworkActor struct FetchResult {
  /// The most of an unwanted body that is read, in order to keep its connection.
  private static let discardLimit = 64 << 10

  var response: Response
  var body: any BodySource
  let attempt: RequestAttempt
  /// The request's headers as the server saw them, with cookies and credentials.
  var requestFields: HeaderFields = [:]
  /// The exchange that carries the body and its trailers, if they come from the network.
  var exchange: ClientExchange?

  func discard() async {
    let length = response.headers["Content-Length"].flatMap { Int($0) }
    if length ?? (response.status == 304 ? 0 : .max) <= Self.discardLimit {
      attempt.deliveredCount = (try? await body.readAll(upTo: Self.discardLimit))?.count ?? 0
    }
    body.close()
  }
}

/// The steps between an app's request and the network. Each calls the next: redirects, the cache, challenges, cookies,
/// and transmission.
@NetworkActor struct FetchPipeline {
  private static let redirectLimit = 20

  let job: Job
  /// The protocol to switch to, if any.
  var upgrade: String?
  let log: TaskLog?
  /// For a background task, the jar's `removalCount` when it began. The app can't wait for such a task before it signs
  /// out, so its cookies are dropped if any have been removed since.
  var cookieRemovalsAtStart: Int?
  /// The handler that is asked for passwords, which `answeringChallenges` chooses for its request.
  var challengeHandler: (@Sendable (Challenge) async throws -> Challenge.Answer)?

  init(for job: Job, upgrade: String? = nil, log: TaskLog? = nil) {
    self.job = job
    self.upgrade = upgrade
    self.log = log
  }

  var session: Session { job.session }
  var configuration: SessionConfiguration { session.configuration }

  func followingRedirects(_ original: Request) async throws -> FetchResult {
    var request = original
    request.headers.complete(with: configuration.additionalHeaders)
    var confinedHeaders = ConfinedHeaders(of: original)
    while true {
      let fetched = try await fetchOnce(&request, adding: &confinedHeaders)
      log?.received(fetched, for: request)
      guard var next = request.following(fetched.response) else { return fetched }
      guard job.redirectCount < Self.redirectLimit else {
        throw ClientError(.tooManyRedirects, "there were more than \(Self.redirectLimit) redirects")
      }
      if let handler = original.redirectHandler ?? configuration.redirectHandler {
        guard let approved = try await job.untimed({ [next] in try await handler(fetched.response, next) }) else {
          return fetched
        }
        next = approved
        next.challengeHandler = original.challengeHandler
      }
      guard (try? HTTPURL(next.url)) != nil || configuration.responders.contains(where: { $0.matches(next.url) })
      else {
        throw ClientError(.httpProtocolError, "the server redirects to what is no valid https:// or http:// URL")
      }
      log?.redirected(by: fetched.response, to: next.url)
      await fetched.discard()
      job.redirectCount += 1
      job.url = next.url
      request = next
    }
  }

  /// Adds an entry to the task's record for a step that sends no request.
  func localAttempt(to request: Request, at target: HTTPURL?) throws -> RequestAttempt {
    let placeholder = HTTPURL(origin: Origin(scheme: .https, server: Endpoint(.name(""), port: 443)), path: "")
    var head = try RequestHead(request.method, target ?? placeholder)
    if target == nil {
      var parts = URLComponents(url: request.url, resolvingAgainstBaseURL: true) ?? URLComponents()
      parts.user = nil
      parts.password = nil
      parts.fragment = nil
      let url = parts.string ?? ""
      head.scheme = nil
      head.pathRange = head.fields.store(url.utf8Span.span)
    }
    let attempt = job.newAttempt(head)
    attempt.fetchType = .unknown
    return attempt
  }

  /// Makes one request, without following a redirect. It changes the request's URL where HSTS asks for that.
  private func fetchOnce(_ request: inout Request, adding confinedHeaders: inout ConfinedHeaders) async throws
    -> FetchResult
  {
    if let responder = configuration.responders.first(where: { $0.matches(request.url) }) {
      let target = try? HTTPURL(request.url)
      let attempt = try localAttempt(to: request, at: target)
      let sent = confinedHeaders.adding(to: request, for: target?.origin, in: session)
      let (data, response) = try await responder.respond(sent)
      attempt.noteLocalResponse(response, as: .unknown)
      return FetchResult(response: response, body: InMemoryBody(data), attempt: attempt)
    }
    var target = try HTTPURL(request.url)
    if target.origin.scheme == .http, try await session.hsts.demandsTLS(for: target.host) {
      request.url = request.url.secured
      target = try HTTPURL(request.url)
    }
    guard target.origin.scheme == .https || session.plainHosts.contains(where: { $0.matches(target.host) }) else {
      _ = try localAttempt(to: request, at: target)
      let malformed = session.configuration.plainHTTPHosts.first { HostPattern($0) == nil }
      let hint = malformed.map { "; \($0.debugDescription) in plainHTTPHosts is no host, wildcard or range" } ?? ""
      throw ClientError(
        .plaintextRefused, "\(target.origin) has no TLS, and is not among the hosts that may do without\(hint)")
    }
    request.headers.complete(with: request.defaultHeaders)
    var sent = confinedHeaders.adding(to: request, for: target.origin, in: session)
    // A range of compressed bytes would be of no use.
    if upgrade == nil, sent.headers["Range"] == nil { sent.headers.complete(with: ["Accept-Encoding": "gzip"]) }
    return try await throughCache(sent, to: target)
  }
}
