import FoundationEssentials
import SallyportDeviceCore
import TestSupport
import Testing

@testable import SallyportClient
@testable import SallyportSecureStore

/// Tests of what is kept in memory in front of a store. A second instance of the store stands for another process.
@NetworkActor @Suite struct StoreCopiesTests {
  private let scratch: Scratch
  private let store: SecureStore
  private let otherStore: SecureStore
  private let cache: CacheStorage
  private let otherCache: CacheStorage
  private let target = try! HTTPURL(URL(string: "https://corp.example/")!)
  private let key = CacheKey(url: "https://corp.example/")

  init() throws {
    scratch = try Scratch()
    store = try SecureStore.create(at: scratch.path("store"), password: "secret", cost: .minimal)
    otherStore = try SecureStore(at: store.directory)
    try otherStore.unlock(password: "secret")
    cache = CacheStorage.of(store)
    otherCache = CacheStorage.of(otherStore)
  }

  private func entry(_ body: String, maxAge: Int = 60) -> CacheEntry {
    let headers: HeaderFields = ["ETag": "\"\(body)\"", "Cache-Control": "max-age=\(maxAge)"]
    let response = Response(url: URL(filePath: "/"), headers: headers)
    let head = StoredResponse(response, to: Request(url: response.url), sentAs: [:], requested: 0, received: 0)!
    return CacheEntry(head: head, body: Data(body.utf8))
  }

  private func save(_ body: String, in cache: CacheStorage, for key: CacheKey? = nil) async {
    await cache.prepareToReplace(key ?? self.key)
    await cache.save(entry(body), for: key ?? self.key, capacity: 100 << 20)
  }

  private func body(in cache: CacheStorage, for key: CacheKey? = nil) async -> String? {
    await cache.entry(for: key ?? self.key).map { String(decoding: $0.body, as: UTF8.self) }
  }

  private func accept(_ line: String, in cookies: CookieStorage) async {
    await cookies.accept([FieldValue(line)], from: target)
  }

  // MARK: The cache

  @Test func sessionsOfOneStoreShareWhatIsNotSavedYet() async {
    await save("one", in: cache)
    #expect(await body(in: HTTPCache(in: store, capacity: 1).entries) == "one")
  }

  @Test func eachChangeByAnotherProcessHoldsAtOnce() async throws {
    #expect(await body(in: cache) == nil)
    for version in ["one", "two"] {
      await save(version, in: otherCache)
      try otherCache.writeChanges()
      #expect(await body(in: cache) == version)
    }
    await otherCache.remove(key, isInvalidation: true)
    #expect(await body(in: cache) == nil)
  }

  @Test(arguments: [true, false])
  func anotherProcessInvalidatesWhatIsNotSavedYet(byRemovingAll: Bool) async throws {
    #expect(await body(in: otherCache) == nil)
    await save("one", in: cache)
    if byRemovingAll { try otherCache.removeAll() } else { await otherCache.remove(key, isInvalidation: true) }
    #expect(await body(in: cache) == nil)
    try cache.writeChanges()
    #expect(await body(in: otherCache) == nil)
  }

  @Test func anotherProcessThatOnlyStoresLosesNothing() async throws {
    await save("one", in: cache)
    await save("two", in: otherCache, for: CacheKey(url: "other"))
    try otherCache.writeChanges()
    try cache.writeChanges()
    #expect(await body(in: otherCache) == "one")
    #expect(await body(in: cache, for: CacheKey(url: "other")) == "two")
  }

  @Test func aCacheTooLargeToListAtOnceStillFindsAndRemovesEverything() async throws {
    let keys = (0..<200).map { CacheKey(url: "\($0)") }
    for key in keys { await save(key.url, in: otherCache, for: key) }
    try otherCache.writeChanges()
    for key in keys.prefix(8) {
      #expect(await body(in: cache, for: CacheKey(url: "missing \(key.url)")) == nil)
      #expect(await body(in: cache, for: key) == key.url)
    }
    await cache.remove(keys[199], isInvalidation: true)
    #expect(await body(in: otherCache, for: keys[199]) == nil)
  }

  @Test func aRefreshIsSavedButNeverOnAnotherVersion() async throws {
    await save("one", in: cache)
    try cache.writeChanges()
    cache.refresh(entry("one").head, with: entry("one", maxAge: 5).head, for: key)
    try cache.writeChanges()
    #expect(await otherCache.entry(for: key)?.head.freshness.lifetime == 5)

    cache.refresh(entry("one").head, with: entry("one", maxAge: 6).head, for: key)
    await save("two", in: otherCache)
    try otherCache.writeChanges()
    try cache.writeChanges()
    #expect(await body(in: cache) == "two")
    cache.refresh(entry("one").head, with: entry("one", maxAge: 7).head, for: key)
    #expect(await cache.entry(for: key)?.head.headers == entry("two").head.headers)
  }

  @Test func aLockedStoreNeitherAnswersNorKeepsNorForgetsAnInvalidation() async throws {
    let lateKey = CacheKey(url: "late")
    let keptKey = CacheKey(url: "kept")
    await save("one", in: cache)
    await save("kept", in: cache, for: keptKey)
    try cache.writeChanges()
    store.lock()
    #expect(await body(in: cache, for: keptKey) == nil)
    // A task may go on through an idle lock.
    await save("late", in: cache, for: lateKey)
    await cache.remove(key, isInvalidation: true)

    try store.unlock(password: "secret")
    #expect(await body(in: cache) == nil)
    #expect(await body(in: cache, for: lateKey) == nil)
    #expect(await body(in: cache, for: keptKey) == "kept")
  }

  @Test func aLockReleasesTheBodiesInMemory() async throws {
    try await confirmation { isReleased in
      let bytes = UnsafeMutableRawPointer.allocate(byteCount: 1000, alignment: 1)
      bytes.initializeMemory(as: UInt8.self, repeating: 0, count: 1000)
      let deallocator = Data.Deallocator.custom { bytes, _ in
        bytes.deallocate()
        isReleased()
      }
      await cache.prepareToReplace(key)
      await cache.save(
        CacheEntry(head: entry("").head, body: Data(bytesNoCopy: bytes, count: 1000, deallocator: deallocator)),
        for: key, capacity: 100 << 20)
      try cache.writeChanges()
      store.lock()
    }
  }

  @Test func aWipeByAnotherProcessEndsWhatIsInMemory() async throws {
    let cookies = CookieStorage(in: store, clock: SystemClock())
    await accept("a=1; Max-Age=600", in: cookies)
    await save("one", in: cache)
    #expect(try await cookies.header(for: target)?.text == "a=1")
    try otherStore.wipe()
    #expect(await body(in: cache) == nil)
    await #expect(throws: SecureStoreError.self) { try await cookies.header(for: target) }
  }

  @Test func recentValuesStayWithinTheirLimit() {
    var values = RecentValues<Int, Int>(limit: 100)
    for number in 0..<100 {
      values.set(number, size: 10, for: number)
      #expect(values.value(for: 0) == 0)
    }
    let kept = (0..<100).filter { number in
      var copy = values
      return copy.value(for: number) != nil
    }
    #expect(kept.count <= 10 && kept.contains(99))
  }

  // MARK: Cookies and HSTS

  /// The newer value comes while the older is written. It is the fifth in a second, or the one that was saved before.
  @Test(arguments: ["newer", "3"]) func theNewestValueOfACookieWins(newer: String) async throws {
    let cookies = CookieStorage(in: store, clock: SystemClock())
    for value in 0...3 { await accept("id=\(value); Max-Age=600", in: cookies) }
    _ = try await cookies.header(for: target)
    let first = Task.immediate { await accept("id=older; Max-Age=600", in: cookies) }
    await accept("id=\(newer); Max-Age=600", in: cookies)
    await first.value
    cookies.saveRotations()
    #expect(try CookieStorage(in: otherStore, clock: SystemClock()).allCookies().map(\.value) == [newer])
  }

  @Test func cookiesFollowAnotherProcessAndALock() async throws {
    let cookies = CookieStorage(in: store, clock: SystemClock())
    let others = CookieStorage(in: otherStore, clock: SystemClock())
    #expect(try await cookies.header(for: target) == nil)
    for pair in ["a=1", "a=2"] {
      await accept("\(pair); Max-Age=600", in: others)
      #expect(try await cookies.header(for: target)?.text == pair)
    }

    store.lock()
    await #expect(throws: SecureStoreError.self) { try await cookies.header(for: target) }
    await accept("a=; Max-Age=0", in: cookies)
    try store.unlock(password: "secret")
    #expect(try await cookies.header(for: target) == nil)
  }

  @Test(arguments: [
    ("a=1; Max-Age=100050", false), ("b=2", false), ("b=; Max-Age=0", false), ("a=1; Max-Age=100900", true),
    ("a=1; Max-Age=99000", true), ("a=2; Max-Age=100050", true), ("a=1; Max-Age=100050; Secure", true), ("a=1", true),
    ("a=; Max-Age=0", true),
  ])
  func onlyACookieThatMattersIsWritten(line: String, isWritten: Bool) async throws {
    let cookies = CookieStorage(in: store, clock: StoppedClock())
    await accept("a=1; Max-Age=100000", in: cookies)
    let catalog = try store.watchCatalog {}
    let before = try #require(catalog.version(waiting: true))
    await accept(line, in: cookies)
    #expect((catalog.version(waiting: true) != before) == isWritten)
  }

  @Test func aCookieThatChangesWithEveryResponseIsWrittenInBatches() async throws {
    let cookies = CookieStorage(in: store, clock: StoppedClock())
    let others = CookieStorage(in: otherStore, clock: StoppedClock())
    for number in 0..<50 {
      await accept("a=\(number); Max-Age=600", in: cookies)
      #expect(try await cookies.header(for: target)?.text == "a=\(number)")
      if number <= 4 { #expect(try await others.header(for: target)?.text == "a=\(number)") }
      // Writes that run beside the responses must lose none of them.
      if number % 7 == 6 { Task { await DeferredWrites.finish(beforeLocking: store) } }
    }
    await accept("b=1; Max-Age=600", in: others)
    cookies.saveRotations()
    #expect(try await others.header(for: target)?.text == "a=49; b=1")

    await accept("a=50; Max-Age=600", in: cookies)
    try others.removeAllCookies()
    #expect(try await cookies.header(for: target) == nil)
    cookies.saveRotations()
    #expect(try others.allCookies().isEmpty)
  }

  @Test func hstsFollowsAnotherProcess() async throws {
    let hsts = HSTSStore(in: store, clock: SystemClock())
    let others = HSTSStore(in: otherStore, clock: SystemClock())
    let subdomain = try HTTPURL(URL(string: "http://www.corp.example/")!).host
    let steps = [("max-age=600", false), ("max-age=600; includeSubDomains", true), ("max-age=0", false)]
    for (header, demandsTLS) in steps {
      await others.update(with: header, from: target.host)
      #expect(try await hsts.demandsTLS(for: subdomain) == demandsTLS)
    }
  }
}

private struct StoppedClock: ClientClock {
  let date = Date(timeIntervalSince1970: 1_800_000_000)

  @NetworkActor func makeTimer() -> any DeviceTimer { LoopTimer() }
}
