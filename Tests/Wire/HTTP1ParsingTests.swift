import SallyportWire
import Testing

@Suite struct HTTP1ParsingTests {
  static let post = "POST http://a/ HTTP/1.1\r\n"
  static let chunked = post + "Transfer-Encoding: chunked\r\n\r\n"
  static let ok = "HTTP/1.1 200 OK\r\n"

  static let requests: [(String, Message)] = [
    (
      "GET http://a:81/x?y#z HTTP/1.1\r\nHost: b\r\nX-A:  1 \r\n\r\n",
      Message(start: "GET http a:81 /x?y", fields: ["X-A: 1"])
    ),
    ("GET HTTPS://a?q HTTP/1.1\r\n\r\n", Message(start: "GET https a /?q")),
    ("OPTIONS http://a HTTP/1.1\r\n\r\n", Message(start: "OPTIONS http a *")),
    ("GET /x HTTP/1.1\nHost: b\n\n", Message(start: "GET b /x")),
    ("CONNECT [::1]:443 HTTP/1.0\r\n\r\n", Message(start: "CONNECT [::1]:443", keepsAlive: false)),
    (
      "CONNECT a:1 HTTP/1.0\r\nProxy-Connection: Keep-Alive\r\nContent-Length: 0\r\n\r\n", Message(start: "CONNECT a:1")
    ),
    (
      "GET http://a/ HTTP/1.1\r\nConnection: close, X-A\r\nx-a: 1\r\nX-B: 2\r\n\r\n",
      Message(start: "GET http a /", fields: ["X-B: 2"], keepsAlive: false)
    ),
    (
      "GET http://a/ HTTP/1.1\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\n",
      Message(start: "GET http a / websocket")
    ),
    (
      "GET http://a/ HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n",
      Message(start: "GET http a /")
    ),
    ("GET http://a/ HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: a\"b, h2c\r\n\r\n", Message(start: "GET http a /")),
    (
      post + "Content-Length: 2\r\nContent-Length: 2, 2\r\nConnection: content-length\r\n\r\nhi",
      Message(start: "POST http a /", body: [104, 105])
    ),
    (
      chunked + "1 ;a=\"b c\"\r\nh\r\n001\r\ni\r\n0\r\nX-T: 1\r\nContent-Length: 9\r\n\r\n",
      Message(start: "POST http a /", body: [104, 105], trailers: ["X-T: 1"])
    ),
  ]

  @Test(arguments: requests)
  func readsARequestAndLeavesWhatFollows(text: String, expected: Message) {
    var followed = expected
    followed.rest = Array("GET".utf8)
    #expect(HTTP1Reader.results(of: text) == [.success(expected), .success(expected)])
    #expect(HTTP1Reader.results(of: text + "GET") == [.success(followed), .success(followed)])
  }

  static let badRequests: [(String, MessageError)] = [
    ("GET http://a/\r\n\r\n", MessageError.startLine),
    ("GET http://a/ HTTP/2.0\r\n\r\n", .startLine),
    ("G(T http://a/ HTTP/1.1\r\n\r\n", .startLine),
    ("GET http://a/ b HTTP/1.1\r\n\r\n", .target),
    ("GET ftp://a/ HTTP/1.1\r\n\r\n", .target),
    ("GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n", .repeatedHost),
    (post + "X-A : 1\r\n\r\n", .fieldName),
    (post + ": 1\r\n\r\n", .fieldName),
    (post + "X-A: 1\r2\r\n\r\n", .fieldValue),
    (post + "X-A: 1\nX-B: 2\r\n\r\n", .fieldValue),
    (post + "X-A: 1\0\r\n\r\n", .fieldValue),
    (post + "X-A: 1\r\n 2\r\n\r\n", .fieldValue),
    (post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", .contentLength),
    (post + "Content-Length: +1\r\n\r\n", .contentLength),
    (post + "Content-Length: 1,\r\n\r\n", .contentLength),
    (post + "Transfer-Encoding: chunked,\r\n\r\n", .transferEncoding),
    (post + "Content-Length:\r\n\r\n", .contentLength),
    (post + "Content-Length: 99999999999999999999\r\n\r\n", .contentLength),
    (post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", .ambiguousFraming),
    ("POST http://a/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", .ambiguousFraming),
    ("CONNECT a:1 HTTP/1.1\r\nContent-Length: 5\r\n\r\n", .ambiguousFraming),
    (post + "Transfer-Encoding: gzip, chunked\r\n\r\n", .transferEncoding),
    (post + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n", .transferEncoding),
    (chunked + "1\nh\r\n", .chunk),
    (chunked + "1;a\nb\r\n", .chunk),
    (chunked + "1 1\r\n", .chunk),
    (chunked + "0x1\r\n", .chunk),
    (chunked + "1\r\nhi\r\n", .chunk),
    (chunked + "ffffffffffffffff\r\n", .chunk),
    (chunked + "0\r\n\n", .fieldValue),
    (post + "X-A: " + String(repeating: "a", count: HTTP1Reader.limit), .headTooLarge),
    (chunked + "0\r\nX-A: " + String(repeating: "a", count: HTTP1Reader.limit), .headTooLarge),
  ]

  @Test(arguments: badRequests)
  func refusesARequest(text: String, expected: MessageError) {
    #expect(HTTP1Reader.results(of: text) == [.failure(expected), .failure(expected)])
  }

  @Test func takesAHeadOfExactlyTheLimit() {
    func head(ofLength length: Int) -> String {
      Self.post + "X: " + String(repeating: "a", count: length - Self.post.utf8.count - 7) + "\r\n\r\n"
    }
    #expect(HTTP1Reader.results(of: head(ofLength: HTTP1Reader.limit)).allSatisfy { (try? $0.get()) != nil })
    #expect(
      HTTP1Reader.results(of: head(ofLength: HTTP1Reader.limit + 1)).allSatisfy { $0 == .failure(.headTooLarge) })
  }

  static let responses: [(String, Method, Message)] = [
    ("HTTP/1.1 200\r\nContent-Length: 0\r\n\r\n", Method.get, Message(start: "200 ")),
    (
      "HTTP/1.0 200 All Good\nServer: x\n\nhi", .get,
      Message(start: "200 All Good", fields: ["Server: x"], body: [104, 105], keepsAlive: false)
    ),
    (ok + "A: 1\r\nB: 2\nContent-Length: 0\n\n", .get, Message(start: "200 OK", fields: ["A: 1", "B: 2"])),
    (ok + "A: 1\r\n 2\r\nContent-Length: 0\r\n\r\n", .get, Message(start: "200 OK", fields: ["A: 1   2"])),
    (
      ok + "Set-Cookie: a\r\nSet-Cookie: b\r\nContent-Length: 9\r\n\r\n", .head,
      Message(start: "200 OK", fields: ["Set-Cookie: a", "Set-Cookie: b"])
    ),
    ("HTTP/1.1 304 X\r\nTransfer-Encoding: chunked\r\n\r\n", .get, Message(start: "304 X")),
    ("HTTP/1.1 204 X\r\n\r\n", .get, Message(start: "204 X")),
    (ok + "A : 1\nB\t: 2\r\nContent-Length: 0\r\n\r\n", .get, Message(start: "200 OK", fields: ["A: 1", "B: 2"])),
    (ok + " A: 1\r\nB C: 2\r\n 3\r\nD\r\nContent-Length: 0\r\n\r\n", .get, Message(start: "200 OK")),
    (ok + "Content-Length: x\r\n\r\n", .head, Message(start: "200 OK", keepsAlive: false)),
    ("http/1.1 204X\r\n\r\n", .get, Message(start: "204 X", keepsAlive: false)),
    (
      ok + "Transfer-Encoding: identity\r\nConnection: close\r\n\r\nhi", .get,
      Message(start: "200 OK", body: [104, 105], keepsAlive: false)
    ),
    (
      ok + "Transfer-Encoding: chunked, chunked\r\n\r\n2\nhi\n0\nT : 1\n\n", .get,
      Message(start: "200 OK", body: [104, 105], trailers: ["T: 1"], keepsAlive: false)
    ),
    (ok + "Content-Length: 0\r\n\r\nhi", .connect, Message(start: "200 OK", body: [104, 105], keepsAlive: false)),
  ]

  @Test(arguments: responses)
  func readsAResponse(text: String, method: Method, expected: Message) {
    #expect(HTTP1Reader.results(of: text, answering: method) == [.success(expected), .success(expected)])
  }

  static let badResponses: [(String, MessageError)] = [
    ("HTTP/1.1 20 OK\r\n\r\n", MessageError.startLine),
    ("HTTP/1.1 2000 OK\r\n\r\n", .startLine),
    ("HTTP/1.1 099 OK\r\n\r\n", .startLine),
    ("HTTP/3 200 OK\r\n\r\n", .startLine),
    (ok + "Transfer-Encoding: identity\r\n\r\n", .transferEncoding),
    (ok + "Content-Length : 1\r\n\r\n", .fieldName),
    (ok + "Transfer-Encoding\t: chunked\r\n\r\n", .fieldName),
    (ok + " Content-Length: 1\r\n\r\n", .fieldName),
    (ok + "Content Length: 1\r\n\r\n", .fieldName),
    (ok + "A B: 1\r\n Content-Length: 1\r\n\r\n", .fieldName),
    (ok + "A: 1\n2\r\n\r\n", .fieldValue),
    (ok + "A: 1\r\n\r\r\n\r\n", .fieldValue),
    (ok + "Transfer-Encoding: chunked, identity\r\n\r\n", .transferEncoding),
    (ok + "Transfer-Encoding: gzip, chunked\r\n\r\n", .transferEncoding),
    (ok + "Transfer-Encoding: chunked\r\n\r\n1;a\nb\r\n", .chunk),
    ("HTTP/1.1 199 A\r\nContent-Length: 1\r\n\r\n", .ambiguousFraming),
    ("HTTP/1.1 103 A\r\nTransfer-Encoding: chunked\r\n\r\n", .ambiguousFraming),
    (ok + "Content-Length: 1\r\n 0\r\n\r\n", .fieldValue),
    (ok + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", .ambiguousFraming),
  ]

  @Test(arguments: badResponses)
  func refusesAResponse(text: String, expected: MessageError) {
    #expect(HTTP1Reader.results(of: text, answering: .get) == [.failure(expected), .failure(expected)])
  }

  @Test func takesExactlyTheTokenCharactersInAName() {
    let accepted = (UInt8(0)...255).filter { byte in
      let text = Array((Self.post + "A").utf8) + [byte] + Array("B: 1\r\n\r\n".utf8)
      return byte != 0x3A && (try? HTTP1Reader.read([text])) != nil
    }
    let expected = "!#$%&'*+-.0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ^_`abcdefghijklmnopqrstuvwxyz|~"
    #expect(accepted == Array(expected.utf8))
  }
}
