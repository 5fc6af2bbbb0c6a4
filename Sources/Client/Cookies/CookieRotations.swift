import FoundationEssentials

/// New values of saved cookies that have yet to be written, for servers that change a cookie with every response.
///
/// The first few changes in a second are written at once, and only further ones wait here. A new value holds only while
/// the store has the cookie that it replaces, so whatever another process does to that cookie meanwhile wins.
struct CookieRotations {
  private struct Rotation {
    /// The saved cookie; and during a write, also the one that is taking its place.
    var replaced: [Cookie]
    var cookie: Cookie
  }

  private static let immediateWritesPerSecond = 4

  private var bySite: [String: [Rotation]] = [:]
  private var windowStart = Date.distantPast
  private var countInWindow = 0
  /// The number of writes that have ended. If it changes while saved cookies are read, they may be outdated.
  private(set) var writeCount = 0
  var isWriteScheduled = false

  var sites: [String] { Array(bySite.keys) }

  /// Returns a site's saved cookies with their new values.
  func applied(to saved: [Cookie], ofSite site: String) -> [Cookie] {
    guard let rotations = bySite[site] else { return saved }
    return saved.map { cookie in rotations.first { $0.replaced.contains(cookie) }?.cookie ?? cookie }
  }

  /// Takes cookies if each replaces one of `saved`. Returns false if they must be written at once.
  mutating func add(_ cookies: [Cookie], replacing saved: [Cookie], ofSite site: String, at now: Date) -> Bool {
    let known = cookies.compactMap { saved.first(where: $0.replaces) }
    guard known.count == cookies.count else { return false }
    if abs(now.timeIntervalSince(windowStart)) >= 1 {
      windowStart = now
      countInWindow = 0
    }
    countInWindow += 1
    guard countInWindow > Self.immediateWritesPerSecond else { return false }
    var rotations = bySite[site] ?? []
    for (cookie, earlier) in zip(cookies, known) {
      let replaced = rotations.first { $0.replaced.contains(earlier) }?.replaced ?? [earlier]
      rotations.removeAll { cookie.replaces($0.cookie) }
      rotations.append(Rotation(replaced: replaced, cookie: cookie))
    }
    bySite[site] = rotations
    return true
  }

  /// Gives a site's saved cookies their new values, for a write that `endWrite` must follow. Returns those values.
  mutating func beginWrite(of saved: inout [Cookie]?, ofSite site: String) -> [Cookie] {
    let earlier = saved ?? []
    saved = saved.map { applied(to: $0, ofSite: site) }
    bySite[site] = bySite[site]?.compactMap { rotation in
      earlier.first(where: rotation.replaced.contains).map {
        Rotation(replaced: [$0, rotation.cookie], cookie: rotation.cookie)
      }
    }
    return bySite[site]?.map(\.cookie) ?? []
  }

  /// Forgets the values that have been written, and keeps those that have come since.
  mutating func endWrite(of written: [Cookie], ofSite site: String) {
    writeCount += 1
    bySite[site]?.removeAll { written.contains($0.cookie) }
    if bySite[site]?.isEmpty == true { bySite[site] = nil }
  }
}
