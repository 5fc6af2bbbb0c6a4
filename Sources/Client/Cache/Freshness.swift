import SallyportWire

/// The rules for when a stored response may answer a request (RFC 9111 §4.2, RFC 5861 and RFC 8246). Times are in
/// seconds since 1970.
struct Freshness: Sendable {
  /// The statuses that may be cached without explicit permission: those of RFC 9110 §15.1, except 206.
  static let heuristicStatuses: Set<Int> = [200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501]
  private static let longestHeuristic = 86400

  let control: CacheControl
  /// The age at which the response becomes stale (§4.2.1).
  let lifetime: Int
  private let ageWhenReceived: Int
  private let received: Int

  init(status: Int, headers: HeaderFields, control: CacheControl, requested: Int, received: Int) {
    func date(_ name: String) -> Int? {
      headers.first { $0.isNamed(name) }.flatMap { unixTime(inHTTPDate: $0.value) }
    }
    let generated = date("Date") ?? received
    let statedAge = headers.members(of: "Age").first?.deltaSeconds ?? 0
    self.control = control
    self.received = received
    ageWhenReceived = max(received - generated, statedAge + received - requested, 0)
    if let maxAge = control.maxAge {
      lifetime = maxAge
    } else if headers.contains("Expires") {
      // §5.3: one that is not a date is in the past.
      lifetime = date("Expires").map { $0 - generated } ?? 0
    } else if Self.heuristicStatuses.contains(status), let modified = date("Last-Modified") {
      lifetime = max(0, min((generated - modified) / 10, Self.longestHeuristic))
    } else {
      lifetime = 0
    }
  }

  /// Returns the response's current age (§4.2.3).
  func age(at now: Int) -> Int {
    ageWhenReceived + max(0, now - received)
  }

  /// Whether it may answer without asking the server (§4.2, §5.2).
  /// - Parameter trustingImmutable: Whether `immutable` counts. It then overrides the request's `max-age` while the
  ///   response is fresh.
  func satisfies(_ request: CacheControl, at now: Int, trustingImmutable: Bool = false) -> Bool {
    let isUnchanging = trustingImmutable && control.isImmutable && age(at: now) < lifetime
    return (isUnchanging || meetsMaxAge(of: request, at: now))
      && isUsable(for: request, at: now + (request.minFresh ?? 0), staleFor: request.maxStale ?? 0) && now >= received
  }

  /// Whether it may answer although it is stale, while the server is asked in the background (RFC 5861 §3). A request
  /// that sets limits of its own is held to those.
  func satisfiesWhileRevalidating(_ request: CacheControl, at now: Int) -> Bool {
    guard let window = control.staleWhileRevalidate, request.maxAge == nil, request.minFresh == nil,
      request.maxStale == nil
    else { return false }
    return isUsable(for: request, at: now, staleFor: window)
  }

  /// Whether it may answer in place of an error (RFC 5861 §4). The request's directive overrides the response's.
  func satisfiesAfterError(_ request: CacheControl, at now: Int) -> Bool {
    guard let window = request.staleIfError ?? control.staleIfError else { return false }
    return isUsable(for: request, at: now, staleFor: window)
  }

  private func meetsMaxAge(of request: CacheControl, at now: Int) -> Bool {
    request.maxAge.map { $0 > 0 && age(at: now) <= $0 } ?? true
  }

  /// Whether no directive demands validation, and it has been stale for less than `tolerance` (§4.2.4). After the clock
  /// has gone back, its age is unknown.
  private func isUsable(for request: CacheControl, at now: Int, staleFor tolerance: Int) -> Bool {
    !control.noCache && !request.noCache && now >= received
      && age(at: now) < lifetime + (control.mustRevalidate ? 0 : tolerance)
  }
}
