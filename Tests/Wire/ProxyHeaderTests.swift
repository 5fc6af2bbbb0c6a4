import TestSupport
import Testing

@testable import SallyportWire

@Suite struct ProxyHeaderTests {
  static func binary(command: UInt8 = 0x21, family: UInt8, _ body: [UInt8]) -> [UInt8] {
    Array("\r\n\r\n\0\r\nQUIT\n".utf8) + [command, family, UInt8(body.count >> 8), UInt8(body.count & 255)] + body
  }

  static let v4: [UInt8] = [192, 0, 2, 1, 10, 0, 0, 1, 0, 1, 0, 2]
  static let v6: [UInt8] = [0xFD] + Array(repeating: 0, count: 14) + [9] + Array(repeating: 1, count: 20)
  static let valid: [([UInt8], String?)] = [
    (Array("PROXY TCP4 192.0.2.1 10.0.0.1 1 2\r\n".utf8), "192.0.2.1"),
    (Array("PROXY TCP6 fd00::9 ::1 65535 443\r\n".utf8), "fd00::9"),
    (Array("PROXY UNKNOWN\r\n".utf8), nil),
    (binary(family: 0x11, v4), "192.0.2.1"),
    (binary(family: 0x11, v4 + [4, 1, 0] + Array(repeating: 0, count: 256)), "192.0.2.1"),
    (binary(family: 0x21, v6), "fd00::9"),
    (binary(command: 0x20, family: 0x11, v4), nil),
    (binary(family: 0, []), nil),
  ]

  @Test(arguments: valid) func waitsForAllOfAHeaderAndTakesNoMore(bytes: [UInt8], source: String?) throws {
    for count in bytes.indices { #expect(try ProxyHeader.parse(Array(bytes[..<count])) == nil) }
    let header = try #require(try ProxyHeader.parse(bytes + [22, 3, 1, 10]))
    #expect(header.length == bytes.count)
    #expect(header.source?.description == source)
  }

  @Test(arguments: [
    [22, 3, 1], Array("PROXY \r\n".utf8), Array("PROXY \n".utf8), Array("PROXY TCP4 192.0.2.1 10.0.0.1 1\r\n".utf8),
    Array("PROXY TCP4 wiki 10.0.0.1 1 2\r\n".utf8), Array("PROXY ".utf8) + Array(repeating: 32, count: 101),
    binary(command: 0x22, family: 0x11, v4), binary(family: 0x21, v4),
    Array(binary(family: 0x11, Array(repeating: 0, count: 5000)).prefix(16)),
  ]) func refuses(bytes: [UInt8]) {
    #expect(throws: MalformedProxyHeader()) { try ProxyHeader.parse(bytes) }
  }

  @Test func neverClaimsMoreThanItWasGiven() {
    var random = SeededGenerator(seed: 5)
    for _ in 0..<5000 {
      var bytes = Self.valid.randomElement(using: &random)?.0 ?? []
      bytes[Int.random(in: bytes.indices, using: &random)] = .random(in: 0...255, using: &random)
      #expect((try? ProxyHeader.parse(bytes))?.length ?? 0 <= bytes.count)
    }
  }
}
