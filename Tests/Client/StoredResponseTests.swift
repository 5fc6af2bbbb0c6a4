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
    arguments: [["Cache-Control": "max-age=60, no-cache"], ["Expires": "0"], ["Cache-Control": "max-age=x"]]
      as [HeaderFields])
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
}
