import SallyportWire
import Testing

struct HostTests {
  @Test(arguments: [
    ("App.TEST", "app.test"), ("app.test.", "app.test"), ("_srv.a-b.test", "_srv.a-b.test"), ("1.test", "1.test"),
    ("10.0.0.1.", "10.0.0.1"), ("[::1]", "[::1]"), ("0:0::1", "[::1]"), ("[::ffff:10.0.0.1]", "10.0.0.1"),
  ])
  func hasOneSpelling(written: String, normal: String) throws {
    let host = try #require(Host(written))
    #expect(host.description == normal)
    #expect(host == Host(normal))
  }

  @Test(arguments: [
    "", ".", "[", "[]", ".test", "a..test", "a.test..", "a b", "bücher.test", "a.test/", "*.test", "[10.0.0.1]",
    "[a.test]", "127.1", "2130706433", "0x7f000001", "a.0X1F",
  ])
  func refuses(text: String) {
    #expect(Host(text) == nil)
  }

  @Test func boundsLabelsAndNames() {
    let label = String(repeating: "a", count: 63)
    let longest = "\(label).\(label).\(label).\(label.dropLast(2))"
    #expect(Host(longest) == .name(longest))
    #expect(Host(longest + "a") == nil)
    #expect(Host(label + "a.test") == nil)
  }
}

struct EndpointTests {
  @Test(arguments: [
    ("APP.test.:443", "app.test:443"), ("[0::1]:65535", "[::1]:65535"), ("app.test", "app.test:80"),
    ("app.test:", "app.test:80"), ("[::1]", "[::1]:80"),
  ])
  func takesAWrittenOrDefaultPort(written: String, normal: String) {
    #expect(Endpoint(written, defaultPort: 80)?.description == normal)
  }

  @Test(arguments: [
    "", ":443", "app.test", "app.test:0", "app.test:65536", "app.test:+1", "app.test:99999999999999999999999",
    "app.test:80:80", "me@app.test:80", "::1:443", "[::1]443",
  ])
  func refuses(text: String) {
    #expect(Endpoint(text) == nil)
  }
}
