import FoundationEssentials
import SallyportClient
import SallyportTesting
import Testing

/// The cache and the cookie jar, where the order of several requests matters.
@Suite(.timeLimit(.minutes(1))) struct CacheOrderTests {
  private let fresh: HeaderFields = ["Cache-Control": "max-age=600", "ETag": "\"1\""]
  private let simulation: Simulation
  private let device: Device
  private let session: Session
  private let outcomes: AsyncStream<String>

  init() async throws {
    let (outcomes, ended) = AsyncStream<String>.makeStream()
    var configuration = SessionConfiguration()
    configuration.metricsHandler = { ended.yield($0.outcome) }
    self.outcomes = outcomes
    (simulation, device, session) = try await Simulation.started(configuration)
  }

  /// Starts a revalidation in the background, which a second's advance answers with "old" and a cookie.
  private func startBackgroundTask() async throws {
    simulation.respond(
      to: page, with: .text("stale", headers: ["Cache-Control": "max-age=0, stale-while-revalidate=600"]))
    _ = try await session.text()
    var headers = fresh
    headers["Set-Cookie"] = "user=alice"
    simulation.respond(to: page, with: .text("old", headers: headers).delayed(by: .seconds(1)))
    #expect(try await session.text() == "stale")
    for _ in 0..<2 { try await simulation.nextRequest() }
    simulation.respond(to: page, with: .text("new", headers: fresh))
  }

  private func waitForTasks(_ count: Int) async -> [String] {
    await outcomes.prefix(count).reduce(into: []) { $0.append($1) }
  }

  @Test(arguments: ["PUT", "reload", "removeAll"])
  func aBackgroundTaskUndoesNoLaterChange(change: String) async throws {
    try await startBackgroundTask()
    var request = Request(url: url(page), method: change == "PUT" ? "PUT" : "GET")
    request.cachePolicy = .reloadIgnoringLocalCacheData
    if change == "removeAll" {
      try await session.removeCachedResponses()
    } else {
      _ = try await session.data(for: request)
    }
    await simulation.advance(by: .seconds(1))
    #expect(await waitForTasks(3).last == "cancelled")
    #expect(try await session.text() == "new")
  }

  @Test(arguments: [true, false]) func aBackgroundTaskBringsNoCookieAfterASignOut(signsOut: Bool) async throws {
    try await startBackgroundTask()
    if signsOut { try device.cookies.removeAllCookies() }
    await simulation.advance(by: .seconds(1))
    #expect(await waitForTasks(3) == ["ok", "ok", "ok"])
    #expect(try device.cookies.allCookies().count == (signsOut ? 0 : 1))
  }

  @Test(arguments: [("\"1\"", "aaaaa"), ("\"2\"", "bbbbb")])
  func aPartOfAnotherVersionRemovesTheStoredOne(tag: String, expected: String) async throws {
    simulation.respond(to: page, with: .text("aaaaaaaaaa", headers: fresh))
    _ = try await session.text()
    simulation.respond(
      to: page, with: .text("bbbbb", status: 206, headers: ["ETag": tag, "Content-Range": "bytes 0-4/10"]))
    var request = Request(url: url(page), headers: ["Range": "bytes=0-4"])
    request.cachePolicy = .reloadIgnoringLocalCacheData
    _ = try await session.data(for: request)
    request.cachePolicy = nil
    #expect(try await session.data(for: request).0 == Data(expected.utf8))
  }

  @Test func aRevalidatingReloadReportsAnErrorUnlessItAllowsAStaleResponseItself() async throws {
    simulation.respond(to: page, with: .text("old", headers: ["Cache-Control": "max-age=0, stale-if-error=600"]))
    _ = try await session.text()
    simulation.respond(to: page, with: .init(status: 503))
    #expect(try await session.text() == "old")
    var request = Request(url: url(page))
    request.cachePolicy = .reloadRevalidatingCacheData
    #expect(try await session.data(for: request).1.status == 503)
    request.headers["Cache-Control"] = "stale-if-error=60"
    #expect(try await session.data(for: request).1.status == 200)
  }

  @Test func aCookieThatAnAdministratorsLockHeldUpIsSavedAfterTheUnlock() async throws {
    for value in 0..<10 {
      simulation.respond(to: page, with: .text("", headers: ["Set-Cookie": "id=\(value); Max-Age=600"]))
      _ = try await session.text()
    }
    await simulation.lock()
    // The write is due after a quarter of a second of real time, and finds the store locked. The result must be the same
    // if it is late.
    try await Task.sleep(for: .milliseconds(500))
    try await device.unlock(password: Simulation.password, unlockKey: Simulation.unlockKey)
    await device.lock()

    let reopened = try Device(store: device.store.directory)
    try await reopened.unlock(password: Simulation.password)
    #expect(try reopened.cookies.allCookies().map(\.value) == ["9"])
  }
}
