import FoundationEssentials
import Testing

@testable import SallyportClient

@Suite struct CookieTests {
  private let storage = CookieStorage()

  private func accept(_ lines: String..., from url: String = "https://www.corp.example/a/b") async throws {
    await storage.accept(lines.map { FieldValue($0) }, from: try HTTPURL(URL(string: url)!))
  }

  private func sent(to url: String) throws -> [String] {
    try storage.cookies(for: URL(string: url)!).map(\.pair.text)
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
  func ignores(line: String, url: String) async throws {
    try await accept(line, from: url)
    #expect(try storage.allCookies().isEmpty)
  }

  @Test func aDomainReachesItsSubdomainsAndNoLookAlike() async throws {
    try await accept("wide=1; Domain=.CORP.example; Path=/", "narrow=2; Path=/")
    #expect(try sent(to: "https://www.corp.example:8443/") == ["wide=1", "narrow=2"])
    #expect(try sent(to: "https://deep.www.corp.example/") == ["wide=1"])
    #expect(try sent(to: "https://evilcorp.example/") == [])
  }

  @Test func theDefaultPathIsTheFolder() async throws {
    try await accept("a=1", "b=2; Path=relative")
    #expect(try sent(to: "https://www.corp.example/a?x") == ["a=1", "b=2"])
    #expect(try sent(to: "https://www.corp.example/ab") == [])
  }

  @Test func maxAgeWinsAndLifeIsBounded() async throws {
    try await accept("a=1; Max-Age=99999999999999999999; Expires=Thu, 01 Jan 1970 00:00:00 GMT")
    let cookie = try #require(try storage.allCookies().first)
    #expect(abs(try #require(cookie.expires).timeIntervalSince(cookie.created) - 400 * 86400) < 1)
  }

  @Test func plaintextNeitherSeesNorReplacesASecureCookie() async throws {
    try await accept("a=1; Secure; Path=/")
    try await accept("a=2; Path=/", from: "http://www.corp.example/")
    #expect(try sent(to: "http://www.corp.example/") == [])
    #expect(try sent(to: "https://www.corp.example/") == ["a=1"])
  }

  @Test func aSiteKeepsItsNewest180() async throws {
    for number in 0..<200 { try await accept("c\(number)=1") }
    #expect(try storage.allCookies().map(\.name) == (20..<200).map { "c\($0)" })
  }

  @Test func theAppSetsAndRemovesCookies() throws {
    var cookie = Cookie(name: "a", value: "1", domain: ".corp.example", expires: Date() + 60)
    cookie.isSecure = true
    cookie.isHTTPOnly = true
    try storage.setCookie(cookie)
    try storage.setCookie(Cookie(name: "b", value: "2", domain: "corp.example", path: "/b"))
    #expect(try sent(to: "https://corp.example/b") == ["b=2", "a=1"])
    #expect(try sent(to: "http://www.corp.example/b") == [])
    #expect(try storage.cookies(for: URL(string: "https://www.corp.example/b")!).map(\.isHTTPOnly) == [true])

    try storage.removeCookie(cookie)
    #expect(try storage.allCookies().map(\.name) == ["b"])
    try storage.removeAllCookies()
    #expect(try storage.allCookies().isEmpty)
    #expect(throws: ClientError.self) { try storage.cookies(for: URL(filePath: "/")) }
  }

  @Test func aCookieKeepsItsBytesUntilTheAppChangesIt() async throws {
    let target = try HTTPURL(URL(string: "https://corp.example/")!)
    let latin1 = Array("é=Ren".utf8) + [0xE9]
    await storage.accept([FieldValue("é=old"), FieldValue(bytes: latin1.span), FieldValue("b=é")], from: target)
    #expect(try storage.allCookies().map { "\($0.name)=\($0.value)" } == ["é=René", "b=é"])
    #expect(try await storage.header(for: target)?.bytes == latin1 + "; b=é".utf8)

    var cookie = try #require(try storage.allCookies().first)
    cookie.value = "Renée €"
    try storage.setCookie(cookie)
    #expect(try await storage.header(for: target)?.bytes == Array("é=Renée €; b=é".utf8))
  }

  @Test func readsACookieThatTheFirstReleaseStored() throws {
    let json = """
      {"name":"a","value":"é","domain":"corp.example","path":"/","expires":900000000,"isHostOnly":true,\
      "isSecure":false,"isHTTPOnly":false,"created":800000000}
      """
    #expect(try JSONDecoder().decode(Cookie.self, from: Data(json.utf8)).pair.bytes == Array("a=é".utf8))
  }
}
