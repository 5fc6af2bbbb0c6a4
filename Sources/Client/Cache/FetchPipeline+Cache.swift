import SallyportWire

extension FetchPipeline {
  /// The most revalidations that one store's sessions have running in the background.
  private static let backgroundLimit = 64

  func throughCache(_ original: Request, to target: HTTPURL) async throws -> FetchResult {
    let policy = original.cachePolicy ?? configuration.cachePolicy
    let request = policy == .reloadRevalidatingCacheData && upgrade == nil ? original.revalidating : original
    let asked = CacheControl(ofRequest: request.headers)
    let mayLoad = policy != .returnCacheDataDontLoad && !asked.onlyIfCached
    guard let cache = session.cache, upgrade == nil else {
      guard mayLoad else { throw try notCached(request, at: target) }
      return try await answeringChallenges(request, to: target)
    }

    let step = CacheStep(pipeline: self, cache: cache, target: target, key: CacheKey(target))
    guard policy != .reloadIgnoringLocalCacheData, let match = try await step.match(for: request) else {
      guard mayLoad else { throw try notCached(request, at: target) }
      return try await step.load(request)
    }
    let head = match.entry.head
    let now = session.clock.unixTime
    // RFC 8246 §3: a response that may have been forged or cut short must not outlast a reload.
    let isTrusted = target.origin.scheme == .https && !head.mayBeCutShort
    if policy == .returnCacheDataElseLoad || policy == .returnCacheDataDontLoad
      || head.freshness.satisfies(asked, at: now, trustingImmutable: isTrusted)
    {
      return try step.hit(match, for: request)
    }
    if head.freshness.satisfiesWhileRevalidating(asked, at: now) {
      if mayLoad { revalidateInBackground(match, in: step) }
      return try step.hit(match, for: request)
    }
    guard mayLoad else { throw try notCached(request, at: target) }
    // A reload is for a confirmed response, so only its own `stale-if-error` allows another.
    let mayFallBack = policy != .reloadRevalidatingCacheData || asked.staleIfError != nil
    guard mayFallBack else { return try await step.revalidate(match, for: request) }
    return try await step.revalidate(match, for: request, fallingBackIf: asked)
  }

  private func notCached(_ request: Request, at target: HTTPURL) throws -> ClientError {
    _ = try localAttempt(to: request, at: target)
    return ClientError(.notCached, "the cache has no response for \(target.origin)\(target.pathWithoutQuery)")
  }

  /// Starts a task of its own that brings an entry up to date, unless one is running for that URL.
  private func revalidateInBackground(_ match: CacheMatch, in step: CacheStep) {
    let entries = step.cache.entries
    guard entries.revalidations.count < Self.backgroundLimit, entries.revalidations[step.key] == nil else { return }
    let request = match.wholeRequest
    let job = Job(isTunnel: false, url: request.url, timeout: request.timeout, in: session)
    let log = TaskLog(starting: job, method: request.method, url: request.url.redacted)
    var pipeline = FetchPipeline(for: job, log: log)
    pipeline.cookieRemovalsAtStart = session.cookies?.removalCount
    let background = CacheStep(pipeline: pipeline, cache: step.cache, target: step.target, key: step.key)
    entries.revalidations[step.key] = job
    job.atEnd { [key = step.key] in entries.revalidations[key] = nil }
    Task {
      // A failure ends the job, and is in its record.
      try? await job.run { try await background.update(match) }
      job.end()
    }
  }
}

extension Request {
  /// The request with `max-age=0`, which makes each cache on the way revalidate its copy (RFC 9111 §5.2.1.1).
  fileprivate var revalidating: Request {
    guard method == "GET" || method == "HEAD", !CacheControl(ofRequest: headers).noCache else { return self }
    let others = headers.members(of: "Cache-Control").filter { $0.parameter.name != "max-age" }
    var request = self
    request.headers["Cache-Control"] = (["max-age=0"] + others).joined(separator: ", ")
    return request
  }
}
