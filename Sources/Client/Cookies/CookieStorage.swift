public import FoundationEssentials
import SallyportSecureStore
import SallyportWire

/// A cookie jar, modelled on `HTTPCookieStorage`. A device's jar keeps the cookies that have an expiry in its secure
/// store, so its calls may block.
public final class CookieStorage: Sendable {
  private static let siteLimit = 3000
  private static let cookiesPerSite = 180

  private let inMemory: KeyValueStore<[Cookie]> = KeyValueStore("cookies", in: nil, limit: siteLimit)
  private let persistent: KeyValueStore<[Cookie]>
  private let clock: any ClientClock

  /// Makes a storage that keeps all cookies in memory.
  public convenience init() {
    self.init(in: nil, clock: SystemClock())
  }

  init(in store: SecureStore?, clock: any ClientClock) {
    self.clock = clock
    persistent = KeyValueStore("cookies", in: store, limit: Self.siteLimit)
  }

  public func allCookies() throws -> [Cookie] {
    try Set(inMemory.keys() + persistent.keys()).sorted().flatMap(cookies(ofSite:))
  }

  /// Returns the cookies for a URL, in the order in which they are sent.
  public func cookies(for url: URL) throws -> [Cookie] {
    try cookies(for: HTTPURL(url))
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
    try store([cookie], ofSite: RegistrableDomain.of(host))
  }

  public func removeCookie(_ cookie: Cookie) throws {
    var cookie = cookie
    cookie.expires = .distantPast
    try setCookie(cookie)
  }

  public func removeAllCookies() throws {
    try inMemory.removeAll()
    try persistent.removeAll()
  }

  func cookies(for target: HTTPURL) throws -> [Cookie] {
    try cookies(ofSite: RegistrableDomain.of(target.host)).filter { $0.isSent(to: target) }
      .sorted { ($1.path.utf8.count, $0.created) < ($0.path.utf8.count, $1.created) }
  }

  /// Stores the cookies of a response. If the store can't be written, as on a full disk, they are kept in memory.
  func accept(_ lines: [String], from target: HTTPURL) {
    let site = RegistrableDomain.of(target.host)
    let now = clock.date
    var fresh = lines.compactMap { Cookie($0, from: target, at: now) }
    // This keeps the cookies of one response in their order.
    for index in fresh.indices { fresh[index].created += Double(index) / 1e6 }
    if target.origin.scheme == .http {
      let secure = (try? cookies(ofSite: site))?.filter(\.isSecure) ?? []
      fresh.removeAll { cookie in
        secure.contains { $0.name == cookie.name && cookie.path.utf8.starts(with: $0.path.utf8) && $0.overlaps(cookie) }
      }
    }
    do { try store(fresh, ofSite: site) } catch {
      try? inMemory.update(site) { merge(fresh, into: &$0) { _ in true } }
    }
  }

  private func cookies(ofSite site: String) throws -> [Cookie] {
    let unsaved = try inMemory.value(for: site) ?? []
    let now = clock.date
    let stored = try persistent.value(for: site)?.filter { !unsaved.contains(where: $0.replaces) } ?? []
    return (stored + unsaved).filter { !$0.hasExpired(at: now) }
  }

  private func store(_ cookies: [Cookie], ofSite site: String) throws {
    guard !cookies.isEmpty else { return }
    var fresh = cookies
    var earlier = try self.cookies(ofSite: site)
    for index in fresh.indices {
      if let replaced = earlier.first(where: fresh[index].replaces) { fresh[index].created = replaced.created }
      earlier.append(fresh[index])
    }
    try persistent.update(site) { merge(fresh, into: &$0) { $0.expires != nil } }
    try inMemory.update(site) { merge(fresh, into: &$0) { $0.expires == nil } }
  }

  /// Merges new cookies into a list. Each removes the one that it replaces, whether or not it belongs in this list
  /// itself.
  private func merge(_ fresh: [Cookie], into kept: inout [Cookie]?, belongs: (Cookie) -> Bool) {
    var all = kept ?? []
    let now = clock.date
    for cookie in fresh {
      all.removeAll(where: cookie.replaces)
      if belongs(cookie) { all.append(cookie) }
    }
    all = all.filter { !$0.hasExpired(at: now) }.suffix(Self.cookiesPerSite)
    kept = all.isEmpty ? nil : all
  }
}

extension Cookie {
  fileprivate func overlaps(_ other: Cookie) -> Bool {
    domain == other.domain || domain.hasSuffix("." + other.domain) || other.domain.hasSuffix("." + domain)
  }
}
