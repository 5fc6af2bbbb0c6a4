import SallyportWire
import TestSupport
import Testing

@Suite struct PrefaceScannerTests {
  /// Scans bytes as they arrive one at a time.
  private func preface(of bytes: [UInt8]) -> Preface? {
    var scanner = PrefaceScanner()
    for count in 0...bytes.count {
      if let preface = scanner.scan(bytes.span.extracting(first: count)) { return preface }
    }
    return nil
  }

  @Test(arguments: [
    ("GET / HTTP/1.1\r", Preface?.some(.http1)), ("M-SEARCH * HTTP/1.0\n", .http1), ("GET / HTTP/1.1", nil),
    ("PRI * HTTP/2.0\r", .http2), ("SSH-2.0-OpenSSH_9.2p1 Debian-2\r", .other), ("GET /\r", .other),
    ("PING\r", .other), (" ", .other), ("\u{3}", .other), ("A \0", .other),
  ])
  func theFirstLineTellsHTTPFromOtherProtocols(text: String, expected: Preface?) {
    #expect(preface(of: Array(text.utf8)) == expected)
  }

  @Test func aHelloGivesItsName() {
    let named = TLSHelloBuilder.client(extensions: TLSHelloBuilder.serverNames("a.test"))
    #expect(preface(of: TLSHelloBuilder.records(Array(named[..<9]), Array(named[9...]))) == .tls(serverName: "a.test"))
    #expect(preface(of: TLSHelloBuilder.records(TLSHelloBuilder.client(extensions: nil))) == .tls(serverName: nil))
    #expect(preface(of: [22, 4]) == .other)
  }

  @Test func nothingIsAwaitedBeyondTheLimit() {
    let filler = [UInt8](repeating: UInt8(ascii: "a"), count: PrefaceScanner.sizeLimit)
    #expect(preface(of: filler) == .other)
    #expect(preface(of: "GET /".utf8 + filler) == .http1)
    #expect(preface(of: Array(repeatElement([22, 3, 3, 0, 0], count: PrefaceScanner.sizeLimit).joined())) == .other)
  }
}
