public import FoundationEssentials
import SallyportSecureStore
import SallyportWire

/// Cookies, as `HTTPCookieStorage` keeps them. A device's keeps those that have an expiry in its secure store, so its
/// calls may block.
public final class CookieStorage: Sendable {
  private static let siteLimit = 3000
  private static let cookiesForOneSite = 180

  private let passing: Shelf<[Cookie]> = Shelf("cookies", in: nil, limit: siteLimit)
  private let lasting: Shelf<[Cookie]>

  /// One that keeps all in memory.
  public convenience init() {
    self.init(in: nil)
  }

  init(in store: SecureStore?) {
    lasting = Shelf("cookies", in: store, limit: Self.siteLimit)
  }

  public func allCookies() throws -> [Cookie] {
    try Set(passing.keys() + lasting.keys()).sorted().flatMap(cookies(ofSite:))
  }

  /// In the order in which they are sent.
  public func cookies(for url: URL) throws -> [Cookie] {
    try cookies(for: Target(url))
  }

  public func setCookie(_ cookie: Cookie) throws {
    var cookie = cookie
    guard let host = Host(String(cookie.domain.trimmingPrefix("."))), cookie.isSendable, cookie.path.hasPrefix("/")
    else {
      throw ClientError(
        .badRequest, "the cookie needs a name, a host and a path, and no semicolon or control character")
    }
    cookie.isHostOnly = cookie.isHostOnly && !cookie.domain.hasPrefix(".")
    cookie.domain = host.description
    try store([cookie], ofSite: Site.of(host))
  }

  public func removeCookie(_ cookie: Cookie) throws {
    var cookie = cookie
    cookie.expires = .distantPast
    try setCookie(cookie)
  }

  public func removeAllCookies() throws {
    try passing.removeAll()
    try lasting.removeAll()
  }

  func cookies(for target: Target) throws -> [Cookie] {
    try cookies(ofSite: Site.of(target.host)).filter { $0.goes(to: target) }
      .sorted { ($1.path.utf8.count, $0.created) < ($0.path.utf8.count, $1.created) }
  }

  /// Where the store can't be written, as on a full disk, the cookies last in memory.
  func accept(_ lines: [String], from target: Target) {
    let site = Site.of(target.host)
    let now = Date()
    var fresh = lines.compactMap { Cookie($0, from: target, at: now) }
    // So that those of one response keep their order.
    for index in fresh.indices { fresh[index].created += Double(index) / 1e6 }
    if target.origin.scheme == .http {
      let secure = (try? cookies(ofSite: site))?.filter(\.isSecure) ?? []
      fresh.removeAll { cookie in
        secure.contains { $0.name == cookie.name && cookie.path.hasPrefix($0.path) && $0.overlaps(cookie) }
      }
    }
    do { try store(fresh, ofSite: site) } catch {
      try? passing.update(site) { Self.merge(fresh, into: &$0) { _ in true } }
    }
  }

  private func cookies(ofSite site: String) throws -> [Cookie] {
    let inMemory = try passing.value(for: site) ?? []
    let now = Date()
    let stored = try lasting.value(for: site)?.filter { !inMemory.contains(where: $0.replaces) } ?? []
    return (stored + inMemory).filter { !$0.hasExpired(at: now) }
  }

  private func store(_ cookies: [Cookie], ofSite site: String) throws {
    guard !cookies.isEmpty else { return }
    var fresh = cookies
    var earlier = try self.cookies(ofSite: site)
    for index in fresh.indices {
      if let replaced = earlier.first(where: fresh[index].replaces) { fresh[index].created = replaced.created }
      earlier.append(fresh[index])
    }
    try lasting.update(site) { Self.merge(fresh, into: &$0) { $0.expires != nil } }
    try passing.update(site) { Self.merge(fresh, into: &$0) { $0.expires == nil } }
  }

  /// Each of `fresh` takes out the one that it replaces, whether or not it belongs here itself.
  private static func merge(_ fresh: [Cookie], into kept: inout [Cookie]?, belongs: (Cookie) -> Bool) {
    var all = kept ?? []
    let now = Date()
    for cookie in fresh {
      all.removeAll(where: cookie.replaces)
      if belongs(cookie) { all.append(cookie) }
    }
    all = all.filter { !$0.hasExpired(at: now) }.suffix(cookiesForOneSite)
    kept = all.isEmpty ? nil : all
  }
}

extension Cookie {
  fileprivate func overlaps(_ other: Cookie) -> Bool {
    domain == other.domain || domain.hasSuffix("." + other.domain) || other.domain.hasSuffix("." + domain)
  }
}
