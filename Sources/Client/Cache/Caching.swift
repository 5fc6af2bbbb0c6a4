import FoundationEssentials
import SallyportMetrics
import SallyportWire

// A cache that fails, as on a full disk, costs only a request, so its errors end no task.

extension Fetch {
  func throughCache(_ request: Request, to target: Target) async throws -> Answer {
    let policy = request.cachePolicy ?? configuration.cachePolicy
    let mayLoad = policy != .returnCacheDataDontLoad && !CacheControl(request.headers).has("only-if-cached")
    var stale: (head: StoredResponse, body: Data)?
    if let entry = try await lookUp(request, to: target, policy: policy) {
      let takesAny = policy == .returnCacheDataElseLoad || policy == .returnCacheDataDontLoad
      let isFresh = policy == .useProtocolCachePolicy && entry.head.satisfies(request.headers, at: Instant.unixTime)
      if takesAny || isFresh { return try await hit(entry.head, body: entry.body, for: request, at: target) }
      if !entry.head.conditions.isEmpty { stale = entry }
    }
    guard mayLoad else {
      _ = try localAnswer(to: request, at: target)
      throw ClientError(.notCached, "the cache has no response for \(target.origin)\(target.pathWithoutQuery)")
    }
    if let stale, let answer = try await revalidate(stale.head, body: stale.body, for: request, at: target) {
      return answer
    }
    let requested = Instant.unixTime
    return await keeping(
      try await answeringChallenges(request, to: target), to: request, at: target, requested: requested)
  }

  /// A request with conditions or a range of its own is for the server to answer.
  private func lookUp(_ request: Request, to target: Target, policy: Request.CachePolicy) async throws
    -> (head: StoredResponse, body: Data)?
  {
    let own = ["Range", "If-None-Match", "If-Modified-Since", "If-Match", "If-Unmodified-Since"]
    guard let cache = session.cache, upgrade == nil, request.method == "GET", request.body == nil,
      policy != .reloadIgnoringLocalCacheData, own.allSatisfy({ request.headers[$0] == nil }),
      let entry = try? await blocking({ try cache.entry(for: target.description) })
    else { return nil }
    let asked = entry.head.variesWithCookies ? try await addingCookies(to: request, for: target) : request
    return entry.head.matches(asked.headers) ? entry : nil
  }

  private func hit(_ stored: StoredResponse, body: Data, for request: Request, at target: Target) async throws -> Answer
  {
    let attempt = try localAnswer(to: request, at: target)
    let response = stored.response(from: request.url)
    attempt.noteLocalAnswer(response, as: .localCache)
    try? await blocking { [cache = session.cache] in try cache?.noteUse(of: target.description) }
    return Answer(response: response, body: WholeBody(body), attempt: attempt)
  }

  /// As in Apple's metrics, the record has the cache's entry and then the network's. Nil if it must be fetched anew.
  private func revalidate(_ stored: StoredResponse, body: Data, for request: Request, at target: Target) async throws
    -> Answer?
  {
    let cached = try await hit(stored, body: body, for: request, at: target)
    var conditional = request
    conditional.headers.complete(with: stored.conditions)
    let requested = Instant.unixTime
    let answer = try await answeringChallenges(conditional, to: target)
    guard answer.response.status == 304 else {
      return await keeping(answer, to: request, at: target, requested: requested)
    }
    await answer.discard()
    guard let fresh = stored.refreshed(by: answer.response.headers, requested: requested, received: Instant.unixTime)
    else {
      return nil
    }
    let cache = session.cache
    let isForbidden = CacheControl(answer.response.headers).has("no-store")
    try? await blocking {
      try isForbidden ? cache?.remove(target.description) : cache?.replace(stored, with: fresh, for: target.description)
    }
    return Answer(response: fresh.response(from: request.url), body: cached.body, attempt: cached.attempt)
  }

  /// Takes out what the answer outdates (§4.4), and stores it as it is read.
  private func keeping(_ answer: Answer, to request: Request, at target: Target, requested: Int) async -> Answer {
    guard let cache = session.cache, upgrade == nil else { return answer }
    let response = answer.response
    var outdated: [Target] = []
    if !["GET", "HEAD", "OPTIONS"].contains(request.method), response.status < 400 {
      let named = ["Location", "Content-Location"].compactMap {
        response.headers[$0].flatMap { URL(string: $0, relativeTo: request.url) }
      }
      outdated = [target] + named.compactMap { try? Target($0) }.filter { $0.origin == target.origin }
    } else if request.method == "GET", response.status < 500, ![206, 304, 401, 412, 416].contains(response.status) {
      outdated = [target]
    }
    try? await blocking { [outdated] in for target in outdated { try cache.remove(target.description) } }

    guard request.isStorable, request.body == nil,
      response.headers["Content-Length"].flatMap({ Int($0) }) ?? 0 <= cache.largestBody,
      let head = StoredResponse(
        response, to: request, sentAs: answer.requestFields, requested: requested, received: Instant.unixTime)
    else { return answer }
    var answer = answer
    answer.body = CopiedBody(answer.body, limit: cache.largestBody) { body in
      try? await blocking { try cache.save(head, body: body, for: target.description) }
    }
    return answer
  }
}

extension StoredResponse {
  fileprivate func response(from url: URL) -> Response {
    var response = Response(url: url, status: status, headers: headers)
    response.headers["Age"] = "\(age(at: Instant.unixTime))"
    return response
  }
}
