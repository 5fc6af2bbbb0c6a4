import FoundationEssentials
import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// A response whose body has yet to be read.
@Network struct Answer {
  /// Up to this much of an unwanted body is read, which keeps its connection.
  private static let discardLimit = 64 << 10

  var response: Response
  var body: any BodySource
  let attempt: Attempt
  /// With cookies and credentials, as the server saw them.
  var requestFields: HeaderFields = [:]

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
@Network struct Fetch {
  private static let redirectLimit = 20

  let job: Job
  /// The protocol to switch to, if any.
  var upgrade: String?

  init(for job: Job, upgrade: String? = nil) {
    self.job = job
    self.upgrade = upgrade
  }

  var session: Session { job.session }
  var configuration: SessionConfiguration { session.configuration }

  func followingRedirects(_ original: Request) async throws -> Answer {
    var request = original
    request.headers.complete(with: configuration.additionalHeaders)
    while true {
      let answer = try await once(&request)
      guard var next = request.following(answer.response) else { return answer }
      guard job.redirectCount < Self.redirectLimit else {
        throw ClientError(.tooManyRedirects, "there were more than \(Self.redirectLimit) redirects")
      }
      if let handler = configuration.redirectHandler {
        guard let approved = try await job.untimed({ [next] in try await handler(answer.response, next) }) else {
          return answer
        }
        next = approved
      }
      guard (try? Target(next.url)) != nil || configuration.responders.contains(where: { $0.matches(next.url) }) else {
        throw ClientError(.httpProtocolError, "the server redirects to what is no valid https:// or http:// URL")
      }
      await answer.discard()
      job.redirectCount += 1
      request = next
    }
  }

  /// For a step that makes no request.
  func localAnswer(to request: Request, at target: Target?) throws -> Attempt {
    let nowhere = Target(origin: Origin(scheme: .https, server: Endpoint(.name(""), port: 443)), path: "")
    var head = try RequestHead(request.method, target ?? nowhere)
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

  /// Changes the request's URL where HSTS asks for that.
  private func once(_ request: inout Request) async throws -> Answer {
    if let responder = configuration.responders.first(where: { $0.matches(request.url) }) {
      let attempt = try localAnswer(to: request, at: try? Target(request.url))
      let (data, response) = try await responder.respond(request)
      attempt.noteLocalAnswer(response, as: .unknown)
      return Answer(response: response, body: WholeBody(data), attempt: attempt)
    }
    var target = try Target(request.url)
    if target.origin.scheme == .http, try await session.strictHosts.demandsTLS(for: target.host) {
      request.url = request.url.secured
      target = try Target(request.url)
    }
    guard target.origin.scheme == .https || session.plainHosts.contains(where: { $0.matches(target.host) }) else {
      _ = try localAnswer(to: request, at: target)
      let malformed = session.configuration.plainHTTPHosts.first { HostPattern($0) == nil }
      let hint = malformed.map { "; \($0.debugDescription) in plainHTTPHosts is no host, wildcard or range" } ?? ""
      throw ClientError(
        .plaintextRefused, "\(target.origin) has no TLS, and is not among the hosts that may do without\(hint)")
    }
    request.headers.complete(with: ["Accept": "*/*", "User-Agent": "Sallyport/\(Device.libraryVersion)"])
    var sent = request
    // A range of compressed bytes would be of no use.
    if upgrade == nil, request.headers["Range"] == nil { sent.headers.complete(with: ["Accept-Encoding": "gzip"]) }
    return try await throughCache(sent, to: target)
  }
}
