import SallyportWire
import Testing

@testable import SallyportProxy

@Suite struct RewritingTests {
  @Test(arguments: [
    ([("Sallyport-Id", "1"), ("sallyport_assertion", "2"), ("X-Sallyport-A", "3")], ["X-Sallyport-A: 3"]),
    ([("Proxy-Authorization", "Bearer a"), ("Authorization", "Bearer b")], ["Authorization: Bearer b"]),
    ([("Proxy-Status", "Sallyport; error=x"), ("Proxy-Status", "\"sallyport\"")], []),
    (
      [("Proxy-Status", "cdn; details=\"a, sallyport\", sallyport; error=x, edge")],
      ["Proxy-Status: cdn; details=\"a, sallyport\", edge"]
    ),
    ([("Proxy-Status", "cdn; a=\""), ("Proxy-Status", "\", sallyport; error=x")], []),
  ])
  func nobodySpeaksInTheGatewaysName(given: [(String, String)], expected: [String]) {
    var fields = Fields(given)
    fields.removeGatewayHeaders()
    #expect(fields.lines == expected)
  }

  @Test(arguments: [
    (["a=1;b=2"], ["cookie: a=1;b=2"], false),
    (["__Host-sallyport-visit=s"], [], true),
    (["a=1;\t__Host-sallyport-visit=s ;", "__HOST-Sallyport-sign-in-1=x; b"], ["Cookie: a=1; b"], true),
    (["__Host-sallyport-visit=s", "__Host-sallyport-visit=t"], [], false),
    (["__Host-sallyport-visitor=s; __Host-sallyport-visit"], [], false),
  ])
  func theGatewaysCookiesAreReadAndRemoved(given: [String], expected: [String], hasSession: Bool) {
    var fields = Fields(given.map { ("cookie", $0) })
    #expect((fields.visitorDigest != nil) == hasSession)
    fields.removeGatewayCookies()
    #expect(fields.lines == expected)
  }

  @Test func aServerCannotSetOrRedirectTheGatewaysCookies() {
    var fields = Fields([("Set-Cookie", "a=1"), ("set-cookie", "__Host-sallyport-visit=x"), ("X", "__Host-sallyport-")])
    fields.append("Alt-Svc", #"h3=":443""#)
    fields.protectGatewayCookies()
    #expect(fields.lines == ["Set-Cookie: a=1", "X: __Host-sallyport-"])
  }

  @Test func onlyTheServersOwnOriginIsTranslated() throws {
    let server = Origin(scheme: .https, server: Endpoint(.name("a.test"), port: 443))
    let client = Origin(scheme: .https, server: Endpoint(.name("a.test"), port: 8443))
    let alias = try #require(OriginAlias(client: client, server: server))
    let own = ["https://a.test/x", "HTTPS://A.test:443/x", "//a.test/x"]
    let others = ["/x", "http://a.test/x", "https://a.test.evil.test/x", "https://a.test@b.test/", "https://a.test:1/"]
    var response = ResponseHead(status: 302, fields: Fields((own + others).map { ("Location", $0) }))
    alias.translate(&response)
    #expect(response.fields.lines == (own.map { _ in "https://a.test:8443/x" } + others).map { "Location: \($0)" })

    var request = RequestHead(
      fields: Fields([("Origin", "https://a.test:8443"), ("Referer", "https://a.test:84430/")]))
    request.fields.append("Destination", "https://a.test:8443/b")
    alias.translate(&request)
    #expect(
      request.fields.lines == [
        "Origin: https://a.test", "Referer: https://a.test:84430/", "Destination: https://a.test/b",
      ])
  }
}

extension Fields {
  fileprivate init(_ pairs: [(String, String)]) {
    self.init()
    for (name, value) in pairs { append(name: name.utf8Span.span, value: value.utf8Span.span) }
  }

  fileprivate var lines: [String] { all.map { "\(String(self[$0.name])): \(String(self[$0.value]))" } }
}
