import FoundationEssentials
import Testing

@testable import SallyportClient

@Suite struct CookieTests {
  private let storage = CookieStorage()

  private func accept(_ lines: String..., from url: String = "https://www.corp.example/a/b") throws {
    storage.accept(lines, from: try HTTPURL(URL(string: url)!))
  }

  private func sent(to url: String) throws -> [String] {
    try storage.cookies(for: URL(string: url)!).map(\.pair)
  }

  @Test(arguments: [
    ("a=1; Domain=co.uk", "https://shop.co.uk/"), ("a=1; Domain=github.io", "https://one.github.io/"),
    ("a=1; Domain=other.example", "https://corp.example/"), ("a=1; Domain=orp.example", "https://corp.example/"),
    ("a=1; Domain=www.corp.example", "https://corp.example/"), ("a=1; Domain=0.0.1", "https://127.0.0.1/"),
    ("a=1; Secure", "http://corp.example/"), ("__Secure-a=1", "https://corp.example/"),
    ("__Host-a=1; Secure; Path=/; Domain=corp.example", "https://corp.example/"), ("a", "https://corp.example/"),
    ("__Secure-\u{301}a=1", "https://corp.example/"), ("__Host-\u{301}a=1", "https://corp.example/"),
    ("=1", "https://corp.example/"), ("a=\u{1}", "https://corp.example/"), ("a=1; Max-Age=-1", "https://corp.example/"),
    ("a=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "https://corp.example/"),
    ("a=" + String(repeating: "x", count: 4096), "https://corp.example/"),
  ])
  func ignores(line: String, url: String) throws {
    try accept(line, from: url)
    #expect(try storage.allCookies().isEmpty)
  }

  @Test func aDomainReachesItsSubdomainsAndNoLookAlike() throws {
    try accept("wide=1; Domain=.CORP.example; Path=/", "narrow=2; Path=/")
    #expect(try sent(to: "https://www.corp.example:8443/") == ["wide=1", "narrow=2"])
    #expect(try sent(to: "https://deep.www.corp.example/") == ["wide=1"])
    #expect(try sent(to: "https://evilcorp.example/") == [])
  }

  @Test func theDefaultPathIsTheFolder() throws {
    try accept("a=1", "b=2; Path=relative")
    #expect(try sent(to: "https://www.corp.example/a?x") == ["a=1", "b=2"])
    #expect(try sent(to: "https://www.corp.example/ab") == [])
  }

  @Test func maxAgeWinsAndLifeIsBounded() throws {
    try accept("a=1; Max-Age=99999999999999999999; Expires=Thu, 01 Jan 1970 00:00:00 GMT")
    let cookie = try #require(try storage.allCookies().first)
    #expect(abs(try #require(cookie.expires).timeIntervalSince(cookie.created) - 400 * 86400) < 1)
  }

  @Test func plaintextNeitherSeesNorReplacesASecureCookie() throws {
    try accept("a=1; Secure; Path=/")
    try accept("a=2; Path=/", from: "http://www.corp.example/")
    #expect(try sent(to: "http://www.corp.example/") == [])
    #expect(try sent(to: "https://www.corp.example/") == ["a=1"])
  }

  @Test func aSiteKeepsItsNewest180() throws {
    for number in 0..<200 { try accept("c\(number)=1") }
    #expect(try storage.allCookies().map(\.name) == (20..<200).map { "c\($0)" })
  }
}
