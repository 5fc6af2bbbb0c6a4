public import FoundationEssentials
import SallyportSecureStore
import SallyportTransport
import SallyportWire

/// A cookie jar, modelled on `HTTPCookieStorage`. A device's jar keeps the cookies that have an expiry in its secure
/// store, so its calls may block, and they throw while the device is locked.
public final class CookieStorage: Sendable {
  private static let siteLimit = 3000
  private static let cookiesPerSite = 180

  /// The cookies without an expiry, and the changes that could not be saved. Each hides the saved one that it replaces.
  private let inMemory: KeyValueStore<[Cookie]> = KeyValueStore("cookies", in: nil, limit: siteLimit)
  private let persistent: CachedKeyValueStore<[Cookie]>
  private let rotations = Locked(CookieRotations())
  private let removals = Locked(0)
  /// The write of the latest response's cookies, until it has ended.
  @NetworkActor private var lastWrite: Task<Void, any Error>?
  private let store: SecureStore?
  private let clock: any ClientClock

  /// Makes a storage that keeps all cookies in memory.
  public convenience init() {
    self.init(in: nil, clock: SystemClock())
  }

  init(in store: SecureStore?, clock: any ClientClock) {
    self.clock = clock
    self.store = store
    persistent = CachedKeyValueStore("cookies", in: store, limit: Self.siteLimit) { cookies in
      cookies.reduce(0) { $0 + $1.sizeInMemory }
    }
  }

  /// Returns all the cookies that have not expired, site by site.
  /// - Throws: `SecureStoreError` if a device's store can't be read, such as `locked` or `wiped`.
  public func allCookies() throws -> [Cookie] {
    try Set(inMemory.keys() + persistent.records.keys()).sorted().flatMap { site in
      try cookies(ofSite: site)
    }
  }

  /// Returns the cookies for a URL, in the order in which they are sent.
  /// - Throws: `ClientError` with `badRequest` if it is no HTTP or WebSocket URL, and `SecureStoreError` if a device's
  ///   store can't be read, such as `locked` or `wiped`.
  public func cookies(for url: URL) throws -> [Cookie] {
    let target = try HTTPURL(url)
    let site = RegistrableDomain.of(target.host)
    return try cookies(ofSite: site).sent(to: target)
  }

  /// Adds a cookie, or replaces the one with its name, domain and path. A domain that begins with a dot includes the
  /// hosts beneath it. In a device's jar, a cookie with an expiry is on the disk when this returns.
  /// - Throws: `ClientError` with `badRequest` if the cookie could not be sent, and `SecureStoreError` if a device's
  ///   store can't be written, such as `locked`, `wiped` or `diskFull`.
  public func setCookie(_ cookie: Cookie) throws {
    var cookie = cookie
    guard let host = Host(String(cookie.domain.trimmingPrefix("."))), cookie.isSendable, cookie.path.hasPrefix("/")
    else {
      throw ClientError(
        .badRequest, "the cookie needs a name, a host and a path, and no semicolon or control character")
    }
    cookie.isHostOnly = cookie.isHostOnly && !cookie.domain.hasPrefix(".")
    cookie.domain = host.description
    let site = RegistrableDomain.of(host)
    let earlier = try cookies(ofSite: site)
    try save([cookie].inheritingCreation(from: earlier), ofSite: site)
  }

  /// Removes the cookie that has this one's name, domain and path, if there is one.
  /// - Throws: `ClientError` with `badRequest` if no such cookie could exist, and `SecureStoreError` if a device's store
  ///   can't be written, such as `locked` or `wiped`.
  public func removeCookie(_ cookie: Cookie) throws {
    var cookie = cookie
    cookie.expires = .distantPast
    removals.withLock { $0 += 1 }
    try setCookie(cookie)
  }

  /// Removes all cookies, from memory and from a device's store.
  /// - Throws: `SecureStoreError` if a device's store can't be written, such as `locked` or `wiped`.
  public func removeAllCookies() throws {
    removals.withLock { $0 += 1 }
    try inMemory.removeAll()
    try persistent.records.removeAll()
  }

  /// How often the app has removed cookies.
  var removalCount: Int { removals.withLock { $0 } }

  /// Returns the value of the `Cookie` header for a request, or nil if there is no cookie to send.
  @NetworkActor func header(for target: HTTPURL) async throws -> FieldValue? {
    let site = RegistrableDomain.of(target.host)
    let pending = rotations.withLock { $0 }
    let saved = pending.applied(to: try await loadSavedCookies(ofSite: site), ofSite: site)
    let cookies = current(ofSite: site, saved: saved).sent(to: target)
    return cookies.isEmpty ? nil : FieldValue(joining: cookies.map(\.pair), separator: "; ")
  }

  /// Stores the cookies of a response. If the store can't be written, as on a full disk, they are kept in memory.
  @NetworkActor func accept(_ lines: [FieldValue], from target: HTTPURL) async {
    let site = RegistrableDomain.of(target.host)
    let now = clock.date
    var parsed = lines.compactMap { Cookie($0, from: target, at: now) }
    // This keeps the cookies of one response in their order.
    for index in parsed.indices { parsed[index].created += Double(index) / 1e6 }
    let pending = rotations.withLock { $0 }
    let onDisk = try? await loadSavedCookies(ofSite: site)
    let saved = pending.applied(to: onDisk ?? [], ofSite: site)
    let earlier = current(ofSite: site, saved: saved)
    if target.origin.scheme == .http { parsed.removeAll { cookie in earlier.contains(where: cookie.overlaysSecure) } }
    let fresh = parsed.inheritingCreation(from: earlier)
    // Of several lines for one cookie, the last counts.
    let changed = fresh.filter { !(fresh.last(where: $0.replaces) ?? $0).needsNoWrite(to: saved, at: now) }
    do {
      if store == nil {
        try save(fresh, ofSite: site)
      } else if let onDisk, lastWrite == nil,
        changed.isEmpty || deferWrite(of: changed, replacing: onDisk, readAfter: pending.writeCount, ofSite: site)
      {
        try keepInMemory(fresh, ofSite: site)
      } else {
        try await saveInOrder(fresh, ofSite: site)
      }
    } catch {
      // One that has expired stays too, to hide the saved cookie that it was meant to remove.
      try? inMemory.update(site) { Self.merge(fresh, into: &$0) { _ in true } }
    }
  }

  /// Writes a response's cookies after those of earlier responses, so that the newest value of a cookie is the last.
  @NetworkActor private func saveInOrder(_ fresh: [Cookie], ofSite site: String) async throws {
    let write = Task { [earlier = lastWrite] in
      _ = await earlier?.result
      try await blocking { try self.save(fresh, ofSite: site) }
    }
    lastWrite = write
    defer { if lastWrite == write { lastWrite = nil } }
    try await write.value
  }

  /// Writes the new values that are waiting. It blocks. If it fails, they wait for the next write of their site, or
  /// the device's next unlock.
  func saveRotations() {
    let sites = rotations.withLock { rotations in
      rotations.isWriteScheduled = false
      return rotations.sites
    }
    for site in sites { try? save([], ofSite: site) }
  }

  /// Has the new values that are waiting written shortly, if there are any.
  func scheduleRotations() {
    rotations.withLock { rotations in
      guard let store, !rotations.isWriteScheduled, !rotations.sites.isEmpty else { return }
      DeferredWrites.schedule(in: store, saveRotations)
      rotations.isWriteScheduled = true
    }
  }

  /// Leaves cookies for a later write, if all are new values of saved ones that change quickly. Returns whether it has.
  private func deferWrite(
    of cookies: [Cookie], replacing saved: [Cookie], readAfter writeCount: Int, ofSite site: String
  ) -> Bool {
    let now = clock.date
    guard cookies.allSatisfy({ $0.belongsOnDisk(at: now) }) else { return false }
    let isDeferred = rotations.withLock {
      $0.writeCount == writeCount && $0.add(cookies, replacing: saved, ofSite: site, at: now)
    }
    if isDeferred { scheduleRotations() }
    return isDeferred
  }

  /// Returns a site's cookies that have not expired. It may block.
  private func cookies(ofSite site: String) throws -> [Cookie] {
    // The waiting values are read first, since a write removes them once they are saved.
    let pending = rotations.withLock { $0 }
    let saved = try persistent.values(for: [site])[0] ?? []
    return current(ofSite: site, saved: pending.applied(to: saved, ofSite: site))
  }

  @NetworkActor private func loadSavedCookies(ofSite site: String) async throws -> [Cookie] {
    if let cached = persistent.cachedValues(for: [site]) { return cached[0] ?? [] }
    return try await blocking { try self.persistent.values(for: [site])[0] ?? [] }
  }

  /// Returns a site's cookies that have not expired: the saved ones, and those in memory.
  private func current(ofSite site: String, saved: [Cookie]) -> [Cookie] {
    let unsaved = (try? inMemory.value(for: site)) ?? []
    guard !saved.isEmpty || !unsaved.isEmpty else { return [] }
    let now = clock.date
    var all = saved.filter { !unsaved.contains(where: $0.replaces) } + unsaved
    all.removeAll { $0.hasExpired(at: now) }
    return all
  }

  private func save(_ fresh: [Cookie], ofSite site: String) throws {
    let now = clock.date
    var rotated: [Cookie] = []
    try persistent.records.update(site) { kept in
      rotated = rotations.withLock { $0.beginWrite(of: &kept, ofSite: site) }
      kept?.removeAll { $0.hasExpired(at: now) }
      Self.merge(fresh, into: &kept) { $0.belongsOnDisk(at: now) }
    }
    rotations.withLock { $0.endWrite(of: rotated, ofSite: site) }
    try keepInMemory(fresh, ofSite: site)
  }

  private func keepInMemory(_ fresh: [Cookie], ofSite site: String) throws {
    try inMemory.update(site) { Self.merge(fresh, into: &$0) { $0.expires == nil } }
  }

  /// Merges new cookies into a list. Each removes the one that it replaces, whether or not it belongs in this list
  /// itself.
  private static func merge(_ fresh: [Cookie], into kept: inout [Cookie]?, belongs: (Cookie) -> Bool) {
    var all = kept ?? []
    for cookie in fresh {
      all.removeAll(where: cookie.replaces)
      if belongs(cookie) { all.append(cookie) }
    }
    all.removeFirst(max(0, all.count - cookiesPerSite))
    kept = all.isEmpty ? nil : all
  }
}
