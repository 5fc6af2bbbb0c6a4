import SallyportPolicy
import SallyportWire
import TestSupport
import Testing

@Suite struct PathRuleTests {
  private static let everyone = Audience(isEveryone: true)
  private static let admins = Audience(groups: ["admins"])
  private let admin = Identity(user: "ada", groups: ["staff", "admins"])
  private let policy: AccessPolicy

  init() throws {
    policy = try Self.policy([
      PathRule(prefix: "/admin", audience: Self.admins), PathRule(prefix: "/admin/public/", audience: Self.everyone),
      PathRule(prefix: "/büro", audience: Self.admins), PathRule(prefix: "/wiki/Special:Export", audience: Self.admins),
      PathRule(prefix: "/api", methods: ["DELETE"], audience: Self.admins),
      PathRule(prefix: "/files", audience: Self.admins),
      PathRule(prefix: "/files", methods: ["GET"], audience: Self.everyone),
    ])
  }

  private static func policy(_ paths: [PathRule?], sealed: Set<Host> = []) throws -> AccessPolicy {
    let rule = Rule(
      host: .below("test"), audience: Audience(groups: ["staff"]), isTerminated: true,
      paths: PathRules(try paths.map { try #require($0) }))
    return AccessPolicy(accessList: AccessList(rules: [rule], sealedHosts: sealed))
  }

  private func denial(_ line: String, _ headers: [String] = [], for identity: Identity = alice) throws -> Denial? {
    let text = Array((["\(line) HTTP/1.1"] + headers + ["", ""]).joined(separator: "\r\n").utf8)
    let request = try RequestHead.parse(text.span).0
    let target = policy.accessList.match(try #require(RequestTarget("https://app.test")))
    return policy.decide(target, for: identity, askingFor: RequestedResource(request)).denial
  }

  @Test(arguments: [
    "/admin", "/admin/", "/admin/x?a=1", "/ADMIN", "/%61dmin", "/%2561dmin", "/%25%36%31dmin", "//admin", "/./admin",
    "/x/../admin", "/x/%2e%2e/admin", "/x/..;/admin", "/x%2f..%2fadmin", "/x\\..\\admin", "/\\admin", "/admin;a=b",
    "/;a/admin", "/;x%2Fy/admin", "/admin%2fx", "/admin%5Cx", "/admin%00.css", "/admin%3F.css", "/admin%23", "/admin.",
    "/admin%20", "/%20admin", "/admin%09", "/admin%a0", "/admin%C2%85", "/admin::$INDEX_ALLOCATION/x", "//host/admin",
    "/%u0061dmin", "/x%c0%af..%c0%afadmin", "/adm%C4%B1n", "/adm%C4%B0n", "/%EF%BD%81dmin",
    "/x%EF%BC%8F..%EF%BC%8Fadmin",
    "/admin/public/..", "/admin/public/%2e%2e%20/x", "/admin/PUBLIC", "/admin/%70ublic", "/admin/public;x",
    "/admin//public", "/admin/publicity", "/b%C3%BCro", "/B%c3%9cRO", "/bu%CC%88ro", "/büro",
    "/wiki/special%3Aexport/A",
    "/b%FCro", "/ad%09min", "/admin/public/.%0A./x", "/admin/public/%E2%80%A5/x", "/%C2%AAdmin", "/ad%C2%ADmin",
    "/x/%F8%80%80%80%AE%F8%80%80%80%AE/admin", "/%EF%BC%8561dmin", "/" + String(repeating: "a", count: 9000),
    String(repeating: "/a", count: 300), "/" + String(repeating: ";a", count: 300),
  ])
  func noSpellingGetsPastAnEntry(path: String) throws {
    #expect(try denial("GET \(path)") == .pathClosed)
    #expect(try denial("GET \(path)", for: admin) == nil)
  }

  @Test(arguments: [
    "/", "*", "/administrators", "/admin.css", "/x/admin", "/x?/../admin", "/admin/public", "/admin/public/a%20b;c",
    "/projects/group%2Fadmin", "/shop;jsessionid=1", "//a//b", "/a/../b", "/café", "/docs/m²", "/資料（１）", "/100%",
    "/%uber",
    "/wiki/Special:Search", "/api/1",
  ])
  func anOddPathThatCannotLeadThereIsLeftAlone(path: String) throws {
    #expect(try denial("GET \(path)") == nil)
  }

  @Test func anotherCharacterSetMattersOnlyToAPrefixThatIsNotASCII() throws {
    let policy = try Self.policy([PathRule(prefix: "/admin", audience: Self.admins)])
    let resource = RequestedResource(method: "GET", url: "/caf%E9")
    let run = DryRun(of: try #require(RequestTarget("https://a.test")), askingFor: resource, for: alice, under: policy)
    #expect(run.decision.denial == nil)
  }

  @Test func anEntryOnlyNarrowsTheRule() throws {
    #expect(try denial("GET /admin/public", for: bob) == .notInAudience)
    #expect(try denial("GET /admin", for: Identity(user: "eve", groups: ["admins"])) == .notInAudience)
  }

  @Test func anEntryWithMethodsDecidesOnlyForThose() throws {
    let allowed = ["GET /api", "POST /api/1", "DELETE /apis", "GET /files/a", "HEAD /files/a"]
    let refused = ["DELETE /api/1", "delete /api/1", "PUT /files/a", "get /files/a"]
    #expect(try allowed.filter { try denial($0) != nil } == [])
    #expect(try refused.filter { try denial($0) != .pathClosed } == [])
  }

  @Test(arguments: [
    "X-HTTP-Method-Override: DELETE", "x_http_method: delete", "X.Method.Override: PUT , DELETE ,GET",
    "X-Original-URL: /admin", "X-Rewrite-Url: admin", "X-Forwarded-Prefix: /admin", "X-Original-URL: /a, /admin",
    "Destination: https://app.test/admin/x", "X-HTTP-Method: A,B,C,D,E,F,G",
  ])
  func aHeaderThatOverridesMethodOrURLIsDecidedToo(header: String) throws {
    #expect(try denial("POST /api/1", [header]) == .pathClosed)
    #expect(try denial("POST /api/1", [header], for: admin) == nil)
  }

  @Test func anOverrideDoesNotReplaceTheRequestAndAHarmlessOnePasses() throws {
    #expect(try denial("DELETE /api/1", ["X-HTTP-Method-Override: GET"]) == .pathClosed)
    #expect(try denial("GET /admin", ["X-Original-URL: /"]) == .pathClosed)
    #expect(try denial("POST /api/1", ["X-HTTP-Method: MERGE", "Destination: https://app.test/x/admin"]) == nil)
  }

  @Test func aSealedNameUnderAWildcardNeedsEveryEntry() throws {
    let policy = try Self.policy([PathRule(prefix: "/admin", audience: Self.admins)], sealed: [.name("id.test")])
    func denial(_ host: String, for identity: Identity) throws -> Denial? {
      DryRun(of: try #require(RequestTarget(host)), for: identity, under: policy).decision.denial
    }
    #expect(try denial("id.test", for: alice) == .pathClosed)
    #expect(try denial("id.test", for: admin) == nil)
    #expect(try denial("app.test", for: alice) == nil)
  }

  @Test func whatIsAllowedIsAllowedUnderEveryReading() throws {
    let pieces = [
      "/", "/", "/", "/", "admin", "admin", "public", "x", "Admin", "%61dmin", ".", "..", "%2e", "%252e", "%2f", "\\",
      ";", "%3b", "%00", "%20", "%3f", "%25", "%09",
    ]
    var random = SeededGenerator(seed: 19)
    var counts = (allowed: 0, refused: 0)
    for _ in 0..<600 {
      let start = ["/", "/admin/public/"][random.number(0...1)]
      let path = start + (0...random.number(0...5)).map { _ in pieces[random.number(0...pieces.count - 1)] }.joined()
      guard try denial("GET \(path)") == nil else {
        counts.refused += 1
        continue
      }
      counts.allowed += 1
      let closed = PathReadings.all(of: Array(path.utf8)).filter {
        PathReadings.isPath($0, under: "/admin") && !PathReadings.isPath($0, under: "/admin/public")
      }
      #expect(closed.isEmpty, "\(path)")
    }
    #expect(counts.allowed > 200 && counts.refused > 50)
  }
}
