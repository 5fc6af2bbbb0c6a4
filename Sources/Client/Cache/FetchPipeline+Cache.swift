import FoundationEssentials
import SallyportMetrics
import SallyportWire

// A cache that fails, as on a full disk, costs only a request, so its errors end no task.

extension FetchPipeline {
  func throughCache(_ request: Request, to target: HTTPURL) async throws -> FetchResult {
    let policy = request.cachePolicy ?? configuration.cachePolicy
    let mayLoad = policy != .returnCacheDataDontLoad && !CacheControl(request.headers).has("only-if-cached")
    var stale: (head: StoredResponse, body: Data)?
    if let entry = try await lookUp(request, to: target, policy: policy) {
      let takesAny = policy == .returnCacheDataElseLoad || policy == .returnCacheDataDontLoad
      let isFresh =
        policy == .useProtocolCachePolicy && entry.head.satisfies(request.headers, at: session.clock.unixTime)
      if takesAny || isFresh { return try await hit(entry.head, body: entry.body, for: request, at: target) }
      if !entry.head.conditions.isEmpty { stale = entry }
    }
    guard mayLoad else {
      _ = try localAttempt(to: request, at: target)
      throw ClientError(.notCached, "the cache has no response for \(target.origin)\(target.pathWithoutQuery)")
    }
    if let stale, let fetched = try await revalidate(stale.head, body: stale.body, for: request, at: target) {
      return fetched
    }
    let requested = session.clock.unixTime
    return await storing(
      try await answeringChallenges(request, to: target), to: request, at: target, requested: requested)
  }

  /// Returns the stored response for a request. A request with its own conditions or range is left to the server.
  private func lookUp(_ request: Request, to target: HTTPURL, policy: Request.CachePolicy) async throws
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

  private func hit(_ stored: StoredResponse, body: Data, for request: Request, at target: HTTPURL) async throws
    -> FetchResult
  {
    let attempt = try localAttempt(to: request, at: target)
    let response = stored.response(from: request.url, at: session.clock.unixTime)
    attempt.noteLocalResponse(response, as: .localCache)
    try? await blocking { [cache = session.cache] in try cache?.noteUse(of: target.description) }
    return FetchResult(response: response, body: InMemoryBody(body), attempt: attempt)
  }

  /// Asks the server whether a stale response is still current, and returns nil if it must be fetched again. As in
  /// Apple's metrics, the record has the cache's entry and then the network's.
  private func revalidate(_ stored: StoredResponse, body: Data, for request: Request, at target: HTTPURL)
    async throws
    -> FetchResult?
  {
    let cached = try await hit(stored, body: body, for: request, at: target)
    var conditional = request
    conditional.headers.complete(with: stored.conditions)
    let requested = session.clock.unixTime
    let fetched = try await answeringChallenges(conditional, to: target)
    guard fetched.response.status == 304 else {
      return await storing(fetched, to: request, at: target, requested: requested)
    }
    await fetched.discard()
    guard
      let fresh = stored.refreshed(by: fetched.response.headers, requested: requested, received: session.clock.unixTime)
    else {
      return nil
    }
    let cache = session.cache
    let isForbidden = CacheControl(fetched.response.headers).has("no-store")
    try? await blocking {
      try isForbidden ? cache?.remove(target.description) : cache?.replace(stored, with: fresh, for: target.description)
    }
    return FetchResult(
      response: fresh.response(from: request.url, at: session.clock.unixTime), body: cached.body,
      attempt: cached.attempt)
  }

  /// Removes the entries that a response invalidates (§4.4), and stores the response as it is read.
  private func storing(_ fetched: FetchResult, to request: Request, at target: HTTPURL, requested: Int) async
    -> FetchResult
  {
    guard let cache = session.cache, upgrade == nil else { return fetched }
    let response = fetched.response
    var outdated: [HTTPURL] = []
    if !["GET", "HEAD", "OPTIONS"].contains(request.method), response.status < 400 {
      let named = ["Location", "Content-Location"].compactMap {
        response.headers[$0].flatMap { URL(string: $0, relativeTo: request.url) }
      }
      outdated = [target] + named.compactMap { try? HTTPURL($0) }.filter { $0.origin == target.origin }
    } else if request.method == "GET", response.status < 500, ![206, 304, 401, 412, 416].contains(response.status) {
      outdated = [target]
    }
    try? await blocking { [outdated] in for target in outdated { try cache.remove(target.description) } }

    guard request.isStorable, request.body == nil,
      response.headers["Content-Length"].flatMap({ Int($0) }) ?? 0 <= cache.largestBody,
      let head = StoredResponse(
        response, to: request, sentAs: fetched.requestFields, requested: requested, received: session.clock.unixTime)
    else { return fetched }
    var fetched = fetched
    fetched.body = TeeBody(fetched.body, limit: cache.largestBody) { body in
      try? await blocking { try cache.save(head, body: body, for: target.description) }
    }
    return fetched
  }
}

extension StoredResponse {
  fileprivate func response(from url: URL, at now: Int) -> Response {
    var response = Response(url: url, status: status, headers: headers)
    response.headers["Age"] = "\(age(at: now))"
    return response
  }
}
