import FoundationEssentials
import SallyportClient
import Testing

@Suite struct RedirectTests {
  private let url = RespondingSession.url

  @Test(arguments: [
    "https://other.test/", "https://sub.app.test/", "https://app.test:444/", "http://app.test/", "app:x",
  ])
  func confinedHeadersGoOnlyToTheirOrigin(elsewhere: String) async throws {
    let server = RespondingSession(
      .redirect(to: "https://APP.test:443/same"), .redirect(to: elsewhere), .redirect(to: "\(url)"), .init()
    ) { try $0.setAdditionalHeaders(["X-Session-Key": "s"], forOriginOf: url) }
    var request = Request(url: url, headers: ["X-Plain": "p"])
    request.originHeaders = ["X-Request-Key": "r"]
    _ = try await server.session.data(for: request)

    #expect(server.sent("X-Session-Key") == ["s", "s", nil, "s"])
    #expect(server.sent("X-Request-Key") == ["r", "r", nil, "r"])
    #expect(server.sent("X-Plain") == ["p", "p", "p", "p"])
  }

  @Test func aRedirectHandlerCannotTakeConfinedHeadersElsewhere() async throws {
    let other = try #require(URL(string: "https://other.test/"))
    let server = RespondingSession(.redirect(to: "/same"), .init()) {
      try $0.setAdditionalHeaders(["X-Session-Key": "app"], forOriginOf: url)
      try $0.setAdditionalHeaders(["X-Other-Key": "other"], forOriginOf: other)
    }
    var request = Request(url: url)
    request.originHeaders = ["X-Request-Key": "r"]
    request.redirectHandler = { _, proposed in
      #expect(proposed.originHeaders.isEmpty && proposed.headers.isEmpty)
      var changed = proposed
      changed.url = other
      changed.originHeaders = ["X-Request-Key": "moved"]
      return changed
    }
    _ = try await server.session.data(for: request)

    #expect(server.sent("X-Session-Key") == ["app", nil])
    #expect(server.sent("X-Request-Key") == ["r", nil])
    #expect(server.sent("X-Other-Key") == [nil, "other"])
  }

  @Test func theMoreSpecificHeaderWins() async throws {
    let server = RespondingSession(.redirect(to: "/next"), .init()) {
      $0.additionalHeaders = ["A": "all", "B": "all", "C": "all", "D": "all"]
      try $0.setAdditionalHeaders(["a": "origin", "b": "origin", "c": "origin", "d": "origin"], forOriginOf: url)
    }
    var request = Request(url: url, headers: ["B": "all", "C": "own"])
    request.originHeaders = ["c": "confined"]
    request.redirectHandler = { _, proposed in
      var changed = proposed
      changed.headers["D"] = "handler"
      return changed
    }
    _ = try await server.session.data(for: request)

    #expect(server.sent("A") == ["origin", "origin"])
    #expect(server.sent("B") == ["all", "all"])
    #expect(server.sent("C") == ["confined", "confined"])
    #expect(server.sent("D") == ["origin", "handler"])
  }

  @Test func anOriginsHeadersCanBeRemovedAndNeedAValidURL() async throws {
    let server = RespondingSession(.init()) {
      try $0.setAdditionalHeaders(["X-Key": "k"], forOriginOf: url)
      try $0.setAdditionalHeaders([:], forOriginOf: #require(URL(string: "wss://app.test")))
    }
    _ = try await server.session.data(from: url)
    #expect(server.sent("X-Key") == [nil])

    var configuration = SessionConfiguration()
    let bare = try #require(URL(string: "app.test"))
    #expect(await clientErrorCode { try configuration.setAdditionalHeaders([:], forOriginOf: bare) } == .badRequest)
  }

  @Test func aRequestsHandlerTakesThePlaceOfTheSessionsForItsWholeTask() async throws {
    let asked = Recorded<String>()
    let server = RespondingSession(.redirect(to: "/one"), .redirect(to: "/two"), .redirect(to: "/three")) {
      $0.redirectHandler = { _, proposed in
        asked.append("session \(proposed.url.path())")
        return nil
      }
    }
    var request = Request(url: url)
    request.redirectHandler = { _, proposed in
      asked.append("request \(proposed.url.path())")
      return proposed.url.path() == "/one" ? Request(url: proposed.url) : nil
    }

    #expect(try await server.session.data(for: request).1.headers["Location"] == "/two")
    #expect(try await server.session.data(from: url).1.headers["Location"] == "/three")
    #expect(asked.all == ["request /one", "request /two", "session /three"])
  }
}
