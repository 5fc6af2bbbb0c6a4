import FoundationEssentials
import SallyportMetrics
import SallyportWire

/// A stored response that matches a request, whether or not it is fresh.
struct CacheMatch {
  let entry: CacheEntry
  /// The part of the body that the request asks for, or nil for all of it.
  var range: StoredRange?
  /// The request for the whole response, which selects the entry.
  let wholeRequest: Request
}

/// What the cache does for one request.
@NetworkActor struct CacheStep {
  /// The headers by which an app validates a copy of its own. Such a request is left to the server.
  private static let ownConditions: [String] = [
    "If-None-Match", "If-Modified-Since", "If-Match", "If-Unmodified-Since",
  ]

  let pipeline: FetchPipeline
  let cache: HTTPCache
  let target: HTTPURL
  let key: CacheKey

  private var now: Int { pipeline.session.clock.unixTime }

  // MARK: Answering from the cache

  /// Returns the stored response that could answer a request.
  func match(for request: Request) async throws -> CacheMatch? {
    guard request.method == "GET", request.body == nil, let entry = await cache.entries.entry(for: key),
      !Self.ownConditions.contains(where: request.headers.contains)
    else { return nil }
    guard let rangeHeader = request.headers["Range"] else {
      return try await selects(request, entry) ? CacheMatch(entry: entry, wholeRequest: request) : nil
    }

    var whole = request
    whole.headers["Range"] = nil
    whole.headers["If-Range"] = nil
    if try await !selects(whole, entry) {
      // The request for the whole response had this header, which one for a range does without.
      whole.headers.complete(with: ["Accept-Encoding": "gzip"])
      guard try await selects(whole, entry) else { return nil }
    }
    guard let range = ByteRange(rangeHeader) else { return nil }
    return await narrowing(CacheMatch(entry: entry, wholeRequest: whole), to: range, for: request)
  }

  func hit(_ match: CacheMatch, for request: Request) throws -> FetchResult {
    let attempt = try pipeline.localAttempt(to: request, at: target)
    let response = response(with: match.entry.head, range: match.range, to: request)
    attempt.noteLocalResponse(response, as: .localCache)
    return FetchResult(response: response, body: InMemoryBody(match.range?.bytes ?? match.entry.body), attempt: attempt)
  }

  private func selects(_ request: Request, _ entry: CacheEntry) async throws -> Bool {
    guard entry.head.variesWithCookies else { return entry.head.matches(request.headers) }
    return try await entry.head.matches(pipeline.addingCookies(to: request, for: target).headers)
  }

  /// Applies a request's range to a match (RFC 9110 §14.2). Returns nil if only the server can answer.
  private func narrowing(_ whole: CacheMatch, to range: ByteRange, for request: Request) async -> CacheMatch? {
    let entry = whole.entry
    let headers = entry.head.headers
    let ifRange = request.headers[exactly: "If-Range"]
    guard entry.head.status == 200 else { return whole }
    var body = entry.body
    let isEncoded = headers.contains("Content-Encoding")
    if isEncoded {
      // The app has only seen what this unpacks to. A validator, or a coding that the app names, is about other bytes.
      guard Response(url: request.url, headers: headers).isCompressed, ifRange == nil,
        !request.headers.contains("Accept-Encoding"),
        let unpacked = try? await GzipDecoder(InMemoryBody(body)).readAll(upTo: cache.largestBody)
      else { return nil }
      body = unpacked
    }
    guard !body.isEmpty, ifRange.map(headers.satisfy(ifRange:)) ?? true else { return whole }
    var match = whole
    match.range = StoredRange(range, of: body, isDecompressed: isEncoded)
    return match
  }

  private func response(with head: StoredResponse, range: StoredRange?, to request: Request) -> Response {
    var response = Response(url: request.url, status: head.status, headers: head.headers)
    response.headers["Age"] = String(head.freshness.age(at: now))
    range?.apply(to: &response)
    return response
  }

  // MARK: Asking the server

  func load(_ request: Request) async throws -> FetchResult {
    let requested = now
    let fetched = try await pipeline.answeringChallenges(request, to: target)
    return await storing(fetched, to: request, requested: requested)
  }

  /// Revalidates a stale response, and answers with it after an error if `stale-if-error` allows that.
  func revalidate(_ match: CacheMatch, for request: Request, fallingBackIf asked: CacheControl) async throws
    -> FetchResult
  {
    let freshness = match.entry.head.freshness
    do {
      let fetched = try await revalidate(match, for: request)
      guard fetched.isServerError, freshness.satisfiesAfterError(asked, at: now) else { return fetched }
      // The body is not waited for, since a server in trouble may never send it.
      fetched.body.close()
    } catch {
      guard freshness.satisfiesAfterError(asked, at: now) else { throw error }
      // The gateway closes the streams of a device that has been blocked before it says why.
      let cause = await pipeline.session.router.access.rootCause(of: error)
      guard (cause as? ClientError)?.allowsStaleResponse == true else { throw cause }
    }
    try await pipeline.job.proceed()
    return try hit(match, for: request)
  }

  /// Revalidates a response for the cache alone. It reads a body only for as long as that may be stored.
  func update(_ match: CacheMatch) async throws {
    let whole = CacheMatch(entry: match.entry, wholeRequest: match.wholeRequest)
    let fetched = try await revalidate(whole, for: whole.wholeRequest)
    var count = 0
    while fetched.body is TeeBody, count <= cache.largestBody, let chunk = try await fetched.body.read() {
      count += chunk.count
      pipeline.job.noteProgress()
    }
  }

  /// Asks the server whether a stale response is still current, or for a new one if it has no validator. As in Apple's
  /// metrics, the record of a conditional request has the cache's entry and then the network's.
  func revalidate(_ match: CacheMatch, for request: Request) async throws -> FetchResult {
    let stored = match.entry.head
    let conditions = match.range?.isDecompressed == true ? [:] : stored.conditions
    let cached = conditions.isEmpty ? nil : try hit(match, for: request)
    var conditional = request
    conditional.headers.complete(with: conditions)
    let requested = now
    let fetched = try await pipeline.answeringChallenges(conditional, to: target)
    // RFC 9111 §4.3.3: this says nothing about the stored response, which may be needed again.
    guard !fetched.isServerError else { return fetched }
    guard fetched.response.status == 304, var cached else {
      return await storing(fetched, to: request, requested: requested)
    }
    await fetched.discard()
    guard let fresh = stored.refreshed(by: fetched.response.headers, requested: requested, received: now) else {
      return try await load(request)
    }
    if !fresh.mayStayStored {
      await remove(key, isInvalidation: false)
    } else if !CacheControl(request.headers).noStore {
      cache.entries.refresh(stored, with: fresh, for: key)
    }
    cached.response = response(with: fresh, range: match.range, to: request)
    return cached
  }

  // MARK: Storing

  /// Removes the entries that a response outdates, and stores the response as it is read.
  private func storing(_ fetched: FetchResult, to request: Request, requested: Int) async -> FetchResult {
    let response = fetched.response
    guard request.method == "GET" else {
      await invalidate(after: response, to: request)
      return fetched
    }
    guard request.isStorable, request.body == nil,
      let head = StoredResponse(
        response, to: request, sentAs: fetched.requestFields, requested: requested, received: now),
      response.headers["Content-Length"].flatMap({ Int($0) }) ?? 0 <= cache.largestBody
    else {
      if await outdatesEntry(response) { await remove(key, isInvalidation: false) }
      return fetched
    }
    endBackgroundRevalidation(of: key)
    await cache.entries.prepareToReplace(key)
    var fetched = fetched
    fetched.body = TeeBody(fetched.body, limit: cache.largestBody) { [cache, key, attempt = fetched.attempt] body in
      var head = head
      head.mayBeCutShort = attempt.mayBeCutShort
      await cache.entries.save(CacheEntry(head: head, body: body), for: key, capacity: cache.capacity)
    }
    return fetched
  }

  /// Whether a response to a GET, which can't be stored itself, shows that the stored one is no longer current.
  private func outdatesEntry(_ response: Response) async -> Bool {
    guard response.status == 206 else {
      return response.status < 500 && !StoredResponse.requestSpecificStatuses.contains(response.status)
    }
    // The length is that of the part.
    var validators = response.headers
    validators["Content-Length"] = nil
    return await cache.entries.entry(for: key)?.head.isConfirmed(by: validators) == false
  }

  private func remove(_ key: CacheKey, isInvalidation: Bool) async {
    endBackgroundRevalidation(of: key)
    await cache.entries.remove(key, isInvalidation: isInvalidation)
  }

  /// Ends another task's revalidation of a response. It was asked for earlier, so its answer may be the older one.
  private func endBackgroundRevalidation(of key: CacheKey) {
    guard let job = cache.entries.revalidations[key], job !== pipeline.job else { return }
    job.end(with: ClientError.cancelled)
  }

  /// Removes what an unsafe request may have changed (RFC 9111 §4.4), or what a HEAD shows to have changed (§4.3.5).
  private func invalidate(after response: Response, to request: Request) async {
    if request.method == "HEAD", response.status == 200, let entry = await cache.entries.entry(for: key),
      (try? await selects(request, entry)) == true, !entry.head.isConfirmed(by: response.headers)
    {
      await remove(key, isInvalidation: false)
    }
    guard !["HEAD", "OPTIONS", "TRACE"].contains(request.method), response.status < 400 else { return }
    await remove(key, isInvalidation: true)
    for name in ["Location", "Content-Location"] {
      guard let url = response.headers[exactly: name].flatMap({ URL(string: $0.urlText, relativeTo: request.url) }),
        let named = try? HTTPURL(url), named.origin == target.origin
      else { continue }
      await remove(CacheKey(named), isInvalidation: true)
    }
  }
}

extension FetchResult {
  /// Whether the server has answered with a status that RFC 5861 §4 counts as an error.
  fileprivate var isServerError: Bool {
    attempt.fetchType != .localCache && [500, 502, 503, 504].contains(response.status)
  }
}

extension ClientError {
  /// Whether it is an error that `stale-if-error` covers. A stale response must hide no refusal or failure of TLS.
  var allowsStaleResponse: Bool { isOutage || code == .httpProtocolError }
}
