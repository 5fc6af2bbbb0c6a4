import FoundationEssentials
import SallyportWire
import Testing

@testable import SallyportClient

@Suite struct HTTPURLTests {
  /// Returns the origin and path as `URLComponents` has them, or nil if they are not those of an HTTP request.
  private func foundationsReading(of url: URL) -> HTTPURL? {
    let schemes: [String: Scheme] = ["http": .http, "ws": .http, "https": .https, "wss": .https]
    guard let parts = URLComponents(url: url, resolvingAgainstBaseURL: true),
      let scheme = schemes[parts.scheme?.lowercased() ?? ""], let host = parts.encodedHost.flatMap({ Host($0) }),
      parts.port != nil || parts.rangeOfPort?.isEmpty != false,
      let port = UInt16(exactly: parts.port ?? Int(scheme.defaultPort)), port != 0
    else { return nil }
    let path = parts.percentEncodedPath.isEmpty ? "/" : parts.percentEncodedPath
    return HTTPURL(
      origin: Origin(scheme: scheme, server: Endpoint(host, port: port)),
      path: path + (parts.percentEncodedQuery.map { "?" + $0 } ?? ""))
  }

  /// An app may check a URL's host with Foundation, so the library must never read another host in it.
  @Test(arguments: ["https://", "WS://", "http:", "ftp://", ""])
  func everyShortURLIsReadAsFoundationReadsIt(start: String) {
    let pieces = ["a.test", "[::1]", "80", "0", ":", "/", "?", "#", "@", "\\", "é", "%41", "]", ""]
    let pairs = pieces.flatMap { first in pieces.map { first + $0 } }
    let base = URL(string: "https://erin@base.test:8443/folder/page?query#fragment")
    let texts = Set(pairs.flatMap { first in pairs.map { start + first + $0 } })
    let urls = texts.compactMap { URL(string: $0, relativeTo: start.isEmpty ? base : nil) }

    let misread = urls.filter { (try? HTTPURL($0)) != foundationsReading(of: $0) }
    #expect(urls.count > 1000)
    #expect(misread.prefix(10).map(\.absoluteString) == [])
  }

  @Test(arguments: [
    ("https://A.test", "https://a.test/"),
    ("wss://erin:p@ss@a.test:443?q=/#f", "https://a.test/?q=/"),
    ("http://[::1]:8080/a b/é?", "http://[::1]:8080/a%20b/%C3%A9?"),
    ("http://a.test:/", "http://a.test/"),
    ("http://a.test:000000000000000000000000080/", "http://a.test/"),
    ("http://a.test:65536/", nil),
    ("http://a.test:99999999999999999999/", nil),
    ("http:a.test", nil),
  ])
  func aURLHasThisTarget(text: String, expected: String?) {
    #expect(URL(string: text).flatMap { try? HTTPURL($0) }?.description == expected)
  }
}
