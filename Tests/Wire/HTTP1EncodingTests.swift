import SallyportWire
import Testing

@Suite struct HTTP1EncodingTests {
  func written(_ response: String, for request: String) throws -> String {
    let requestText = Array(request.utf8)
    let responseText = Array(response.utf8)
    let head: RequestHead
    var options: ConnectionOptions
    (head, options) = try RequestHead.parse(requestText.span)
    var output = ByteQueue(pool: BlockPool())
    let (answer, _) = try ResponseHead.parse(responseText.span, answering: head.method)
    _ = answer.encode(answering: head.method, options: &options, into: &output)
    return String(output.bytes)
  }

  @Test(arguments: [
    ("GET / HTTP/1.1", "HTTP/1.0 200 OK", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked"),
    (
      "GET / HTTP/1.0\r\nConnection: keep-alive", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked",
      "HTTP/1.1 200 OK\r\nConnection: close"
    ),
    (
      "GET / HTTP/1.0\r\nConnection: keep-alive", "HTTP/1.1 200 OK\r\nContent-Length: 3",
      "HTTP/1.1 200 OK\r\nContent-Length: 3\r\nConnection: keep-alive"
    ),
    ("HEAD / HTTP/1.1", "HTTP/1.1 200 OK\r\nContent-Length: 3", "HTTP/1.1 200 OK\r\nContent-Length: 3"),
    ("HEAD / HTTP/1.1", "HTTP/1.1 200 OK", "HTTP/1.1 200 OK"),
    ("GET / HTTP/1.1", "HTTP/1.1 204 None\r\nContent-Length: 0", "HTTP/1.1 204 None"),
    ("GET / HTTP/1.1", "HTTP/1.1 103 Hints\r\nConnection: x\r\nX: 1\r\nLink: </a>", "HTTP/1.1 103 Hints\r\nLink: </a>"),
    ("CONNECT a:1 HTTP/1.1", "HTTP/1.1 200 Open\r\nContent-Length: 0", "HTTP/1.1 200 Open"),
  ])
  func framesAResponseForItsClient(request: String, response: String, expected: String) throws {
    #expect(try written(response + "\r\n\r\n", for: request + "\r\n\r\n") == expected + "\r\n\r\n")
  }

  @Test(arguments: [("\r\n\t", "a,   b"), ("\n ", "a,  b")])
  func writesAFoldedUpgradeOnOneLine(fold: String, value: String) throws {
    let response = "HTTP/1.1 101 Go\r\nUpgrade: a,\(fold)b\r\n\r\n"
    let expected = "HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: \(value)\r\n\r\n"
    #expect(try written(response, for: "GET / HTTP/1.1\r\n\r\n") == expected)
  }

  @Test(arguments: ["h2c", "websocket,h2c", ""])
  func refusesAnExtendedConnectThatMightOfferHTTP2(offer: String) {
    var block = HeaderBlock(sizeLimit: 1000)
    block.begin()
    for (name, value) in [(":method", "CONNECT"), (":protocol", offer), (":scheme", "http"), (":path", "/")] {
      block.add(name: name.utf8Span.span, value: value.utf8Span.span)
    }
    #expect(throws: MessageError.target) { try block.takeRequest(endsStream: false) }
  }

  @Test func writesAnHTTP2RequestForAnHTTP1Server() throws {
    var block = HeaderBlock(sizeLimit: 1000)
    block.begin()
    for (name, value) in [
      (":method", "POST"), (":scheme", "http"), (":authority", "[::1]:81"), (":path", "/a"), ("cookie", "a=1"),
      ("host", "other"), ("te", "trailers"), ("cookie", "b=2"),
    ] {
      block.add(name: name.utf8Span.span, value: value.utf8Span.span)
    }
    var output = ByteQueue(pool: BlockPool())
    #expect(try block.takeRequest(endsStream: true).encode(into: &output) == .length(0))
    #expect(
      String(output.bytes)
        == "POST /a HTTP/1.1\r\nHost: [::1]:81\r\nCookie: a=1; b=2\r\nContent-Length: 0\r\nTE: trailers\r\nConnection: TE\r\n\r\n"
    )
  }
}
