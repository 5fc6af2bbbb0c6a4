import FoundationEssentials
import Testing

@testable import SallyportClient

@Suite struct StoredResponseTests {
  private static let date = "Sun, 06 Nov 1994 08:49:37 GMT"
  private let now = 784_111_777

  private func stored(_ headers: HeaderFields, status: Int = 200) -> StoredResponse? {
    let url = URL(string: "https://corp.example/")!
    return StoredResponse(
      Response(url: url, status: status, headers: headers), to: Request(url: url), sentAs: [:], requested: now,
      received: now)
  }

  private static let lifetimes: [(HeaderFields, HeaderFields, Int)] = [
    (["Cache-Control": "max-age=60"], [:], 60),
    (["Cache-Control": "s-maxage=600, private, MAX-AGE=\"60\""], [:], 60),
    (["Cache-Control": "max-age=60", "Age": "50"], [:], 10),
    (["Cache-Control": "max-age=60", "Date": "Sun, 06 Nov 1994 08:49:17 GMT"], [:], 40),
    (["Cache-Control": "max-age=60", "Expires": "0"], [:], 60),
    (["Cache-Control": "max-age=99999999999999999999"], [:], 1 << 31),
    (["Date": date, "Expires": "Sun, 06 Nov 1994 08:50:07 GMT"], [:], 30),
    (["Date": date, "Last-Modified": "Sun, 06 Nov 1994 08:39:37 GMT"], [:], 60),
    (["Date": date, "Last-Modified": "Sat, 06 Nov 1993 08:49:37 GMT"], [:], 86400),
    (["Cache-Control": "max-age=60"], ["Cache-Control": "min-fresh=20"], 40),
    (["Cache-Control": "max-age=60"], ["Cache-Control": "max-age=20"], 21),
    (["Cache-Control": "max-age=60"], ["Cache-Control": "max-stale=20"], 80),
    (["Cache-Control": "max-age=60, must-revalidate"], ["Cache-Control": "max-stale"], 60),
  ]

  @Test(arguments: lifetimes)
  func answersFor(response: HeaderFields, request: HeaderFields, seconds: Int) throws {
    let entry = try #require(stored(response))
    #expect(entry.satisfies(request, at: now + seconds - 1))
    #expect(!entry.satisfies(request, at: now + seconds))
  }

  @Test(
    arguments: [
      ["Cache-Control": "max-age=60, no-cache"], ["Expires": "0"], ["Cache-Control": "max-age=x"],
      ["Expires": "Thu, 18 Aug 2050 02:01:18 UTC", "Last-Modified": "Sat, 06 Nov 1993 08:49:37 GMT"],
      ["Expires": "2050 Aug 18 02:01:18"],
    ] as [HeaderFields])
  func isStaleAtOnce(response: HeaderFields) throws {
    #expect(try !#require(stored(response)).satisfies([:], at: now))
  }

  @Test func aClockThatWentBackMakesNothingFresh() throws {
    #expect(try !#require(stored(["Cache-Control": "max-age=60"])).satisfies([:], at: now - 1))
  }

  @Test func storesOnlyWhatMayBeUsed() {
    #expect(stored([:]) == nil)
    #expect(stored(["Cache-Control": "max-age=60", "Vary": "*"]) == nil)
    #expect(stored(["Cache-Control": "max-age=60"], status: 206) == nil)
    #expect(stored(["Cache-Control": "max-age=60"], status: 412) == nil)
    #expect(stored(["Cache-Control": "max-age=60, must-understand"], status: 299) == nil)
    #expect(stored(["Cache-Control": "stale-if-error=60"]) != nil)
    #expect(stored(["ETag": "\"1\""], status: 302) == nil)
    #expect(stored(["Cache-Control": "max-age=60"], status: 302) != nil)
  }

  @Test func a304RenewsTheFieldsButNotThoseOfTheBody() throws {
    let entry = try #require(stored(["ETag": "\"1\"", "Content-Length": "4", "Age": "100", "X-Kept": "yes"]))
    let answer: HeaderFields = ["ETag": "W/\"1\"", "Content-Length": "0", "Cache-Control": "max-age=60"]
    let fresh = try #require(entry.refreshed(by: answer, requested: now + 500, received: now + 500))
    #expect(fresh.headers["Content-Length"] == "4" && fresh.headers["X-Kept"] == "yes")
    #expect(fresh.satisfies([:], at: now + 559))
    #expect(entry.refreshed(by: ["ETag": "\"2\""], requested: now, received: now) == nil)
  }

  @Test func a304MayEndAnEntry() throws {
    let entry = try #require(stored(["ETag": "\"1\"", "Vary": "Accept"]))
    let answers: [HeaderFields] = [
      ["Vary": "accept"], ["Vary": "Accept, Cookie"], ["Vary": "*"], ["Cache-Control": "no-store"],
    ]
    let stays = answers.map { entry.refreshed(by: $0, requested: now, received: now)?.mayStayStored }
    #expect(stays == [true, false, false, false])
  }

  /// The response's directives, the request's, and for how many seconds it answers while it is revalidated and after an
  /// error.
  private static let staleWindows: [(String, String, Int, Int)] = [
    ("max-age=60", "", 0, 0),
    ("max-age=60, stale-while-revalidate=30, stale-if-error=90", "", 90, 150),
    ("stale-while-revalidate=30, stale-if-error=x", "", 30, 0),
    ("max-age=60, stale-while-revalidate=30, stale-if-error=90, must-revalidate", "", 60, 60),
    ("max-age=60, stale-while-revalidate=30, stale-if-error=90, no-cache", "", 0, 0),
    ("max-age=60, stale-while-revalidate=30, stale-if-error=90", "no-cache", 0, 0),
    ("max-age=60, stale-while-revalidate=30, stale-if-error=90", "max-age=0", 0, 150),
    ("max-age=60, stale-if-error=90", "stale-if-error=10", 0, 70),
    ("max-age=60", "stale-if-error=10", 0, 70),
  ]

  @Test(arguments: staleWindows)
  func answersWhileStale(response: String, request: String, whileRevalidating: Int, afterError: Int) throws {
    let freshness = try #require(stored(["Cache-Control": response])).freshness
    let asked = CacheControl(ofRequest: ["Cache-Control": request])
    let times = now..<now + 200
    #expect(times.count { freshness.satisfiesWhileRevalidating(asked, at: $0) } == whileRevalidating)
    #expect(times.count { freshness.satisfiesAfterError(asked, at: $0) } == afterError)
  }

  @Test func immutableOutlastsAReloadWhileItIsFreshButNoForcedOne() throws {
    let freshness = try #require(stored(["Cache-Control": "max-age=60, immutable"])).freshness
    let reload = CacheControl(ofRequest: ["Cache-Control": "max-age=0, max-stale"])
    #expect(freshness.satisfies(reload, at: now + 59, trustingImmutable: true))
    #expect(!freshness.satisfies(reload, at: now + 60, trustingImmutable: true))
    #expect(!freshness.satisfies(reload, at: now, trustingImmutable: false))
    #expect(!freshness.satisfies(CacheControl(ofRequest: ["Pragma": "No-Cache"]), at: now, trustingImmutable: true))
  }

  @Test func onlyAnOutageAllowsAStaleResponse() {
    let outages = ["gateway_unreachable", "dns_error", "connection_refused", "http_response_timeout", "overloaded"]
    let others = [
      "not_allowed", "rate_limited", "revoked", "device_blocked", "tls_certificate_error", "gateway_untrusted",
      "cancelled", "parent_refused", "unauthenticated", "unknown",
    ]
    #expect(
      (outages + others).filter { ClientError(ClientError.Code(rawValue: $0), "").allowsStaleResponse } == outages)
  }

  private static let ranges: [(String, Range<Int>?)] = [
    ("bytes=2-4", 2..<5), ("Bytes=2-", 2..<10), ("bytes=-3", 7..<10), ("bytes=-30", 0..<10), ("bytes=9-9", 9..<10),
    ("bytes=2-99999999999999999999", 2..<10), ("bytes=10-", 10..<10), ("bytes=99999999999999999999-", 10..<10),
    ("bytes=-0", 10..<10), ("bytes=4-2", nil), ("bytes=0-1,3-4", nil), ("lines=0-1", nil), ("bytes=-", nil),
    ("bytes=+1-2", nil), ("bytes=--1", nil),
  ]

  @Test(arguments: ranges)
  func selectsARangeOfTenBytes(header: String, positions: Range<Int>?) {
    #expect(ByteRange(header)?.positions(inBodyOf: 10) == positions)
  }

  @Test func ifRangeNeedsAStrongValidator() {
    let earlier = "Sun, 06 Nov 1994 08:49:36 GMT"
    let strong: HeaderFields = ["ETag": "\"1\"", "Date": Self.date, "Last-Modified": earlier]
    let weak: HeaderFields = ["ETag": "W/\"1\"", "Date": Self.date, "Last-Modified": Self.date]
    let validators = ["\"1\"", earlier, "W/\"1\"", Self.date]
    #expect(validators.filter { strong.satisfy(ifRange: FieldValue($0)) } == ["\"1\"", earlier])
    #expect(validators.filter { weak.satisfy(ifRange: FieldValue($0)) } == [])
  }

  @Test func headersThatAreNotUTF8KeepTheirBytesWhenStored() throws {
    let latin1: [UInt8] = [0x22, 0xE9, 0x22]
    var response = Response(url: URL(string: "https://corp.example/")!, headers: ["Vary": "X-Name"])
    var request = Request(url: response.url)
    response.headers.add("ETag", bytes: latin1)
    request.headers.add("X-Name", bytes: latin1)
    let entry = try #require(
      StoredResponse(response, to: request, sentAs: request.headers, requested: now, received: now))
    let kept = StoredResponse(try JSONDecoder().decode(StoredResponse.Record.self, from: entry.record.json))

    #expect(kept.conditions.map(\.bytes) == [latin1])
    #expect(kept.matches(request.headers))
    #expect(!kept.matches(["X-Name": "\"é\""]))
    #expect(kept.refreshed(by: ["ETag": "\"é\""], requested: now, received: now) == nil)
  }

  @Test func itsJSONHoldsAllOfAHead() throws {
    let text = "\"quoted\"\t\\ \u{1} é 😀"
    let response = Response(url: URL(filePath: "/"), headers: ["ETag": text, "Vary": "A, B, \(text)", "Empty": ""])
    var request = Request(url: response.url, headers: ["A": text])
    request.headers.add("Authorization", bytes: [0xE9])
    var entry = try #require(
      StoredResponse(response, to: request, sentAs: request.headers, requested: -1, received: now))
    entry.mayBeCutShort = true
    #expect(try JSONDecoder().decode(StoredResponse.Record.self, from: entry.record.json) == entry.record)
  }

  @Test func readsAHeadThatTheFirstReleaseStored() throws {
    let json = """
      {"status":200,"fields":[{"name":"cache-control","value":"max-age=60"}],"varied":{"accept":"é","cookie":null},\
      "authorization":"Bearer 1","requested":\(now),"received":\(now)}
      """
    let entry = StoredResponse(try JSONDecoder().decode(StoredResponse.Record.self, from: Data(json.utf8)))
    #expect(entry.matches(["Accept": "é", "Authorization": "Bearer 1"]))
    #expect(entry.variesWithCookies && entry.satisfies([:], at: now + 59))
  }
}

extension StoredResponse {
  fileprivate func satisfies(_ request: HeaderFields, at now: Int) -> Bool {
    freshness.satisfies(CacheControl(ofRequest: request), at: now)
  }
}
