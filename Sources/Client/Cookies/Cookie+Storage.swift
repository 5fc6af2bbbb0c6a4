import FoundationEssentials

// The rules by which a `CookieStorage` orders, replaces and saves cookies.

extension [Cookie] {
  /// Returns the cookies for a request, in the order of RFC 6265 §5.4: longer paths first, and then older cookies.
  func sent(to target: HTTPURL) -> [Cookie] {
    filter { $0.isSent(to: target) }.sorted { ($1.path.utf8.count, $0.created) < ($0.path.utf8.count, $1.created) }
  }

  /// Gives each cookie the creation date of the one that it replaces, so that it keeps its place (RFC 6265 §5.3).
  func inheritingCreation(from earlier: [Cookie]) -> [Cookie] {
    map { cookie in
      var cookie = cookie
      cookie.created = (earlier.first(where: cookie.replaces) ?? first(where: cookie.replaces) ?? cookie).created
      return cookie
    }
  }
}

extension Cookie {
  var sizeInMemory: Int {
    MemoryLayout<Cookie>.stride + name.utf8.count + value.utf8.count + domain.utf8.count + path.utf8.count
  }

  func belongsOnDisk(at now: Date) -> Bool {
    expires != nil && !hasExpired(at: now)
  }

  /// Whether this cookie would take the place of a secure one, which a page without TLS may not do (RFC 6265bis §5.7).
  func overlaysSecure(_ other: Cookie) -> Bool {
    other.isSecure && exactName == other.exactName && path.utf8.starts(with: other.path.utf8)
      && (domain == other.domain || domain.hasSuffix("." + other.domain) || other.domain.hasSuffix("." + domain))
  }

  /// Whether the saved cookies can stay as they are. Servers repeat a cookie in every response, with an expiry that is
  /// a little later each time. That is not worth a write until it adds a hundredth of the lifetime, or a minute.
  func needsNoWrite(to saved: [Cookie], at now: Date) -> Bool {
    guard var known = saved.first(where: replaces) else { return !belongsOnDisk(at: now) }
    guard let expires, let knownExpiry = known.expires, expires >= knownExpiry,
      expires.timeIntervalSince(knownExpiry) <= min(expires.timeIntervalSince(now) / 100, 60)
    else { return false }
    known.expires = expires
    return known == self && known.exactValue == exactValue
  }
}
