import FoundationEssentials
import SallyportWire
import Testing

@testable import SallyportClient

@Suite struct HeaderFieldsTests {
  @Test func linesKeepTheirOrderAndNamesCompareInAnyCase() {
    var headers = HeaderFields()
    headers.add("Accept", "a")
    headers.add("Other", "b")
    headers.add("ACCEPT", "c")
    #expect(headers == ["Accept": "a", "Other": "b", "ACCEPT": "c"])
    #expect(headers["accept"] == "a, c" && headers.values(for: "accept") == ["a", "c"])

    headers["accept"] = "d"
    #expect(headers.map(\.name) == ["Other", "accept"] && headers[1].value == "d")
    headers["OTHER"] = nil
    #expect(headers.indices == 0..<1 && headers["Other"] == nil)
  }

  @Test func defaultsAddEveryLineOfAMissingName() {
    var headers: HeaderFields = ["a": "1"]
    headers.complete(with: ["A": "2", "B": "3", "b": "4"])
    #expect(headers == ["a": "1", "B": "3", "b": "4"])
  }

  private static let readings: [([UInt8], String)] = [
    ([0x52, 0xE9], "Ré"), ([0x52, 0xC3, 0xA9], "Ré"), ([0xEF, 0xBF, 0xBD], "\u{FFFD}"),
    // The start of a four-byte sequence is as long as the character that would replace it.
    ([0xF0, 0x9F, 0x98], "ð\u{9F}\u{98}"), ([0xC3, 0xA9, 0xFF], "Ã©ÿ"),
  ]

  @Test(arguments: readings)
  func aValueIsReadableAndKeepsItsBytes(bytes: [UInt8], text: String) throws {
    var headers = HeaderFields()
    headers.add("X-Name", bytes: bytes)
    let wire = try headers.encoded()
    let received = HeaderFields(wire)[0]
    #expect(Array(wire[wire.all[0].value]) == bytes)
    #expect(received.value == text && received.bytes == bytes)
    #expect(try JSONDecoder().decode(HeaderFields.Field.self, from: JSONEncoder().encode(received)).bytes == bytes)
  }

  @Test(arguments: [[0xE9, 0x0D, 0x0A, 0x41], [0x00], [0xE9, 0x7F]] as [[UInt8]])
  func bytesCannotStartAnotherLine(bytes: [UInt8]) {
    var headers = HeaderFields()
    headers.add("X-Name", bytes: bytes)
    #expect(throws: ClientError.self) { try headers.encoded() }
  }

  @Test func aLocationIsEncodedByteForByte() throws {
    var response = Response(url: URL(string: "https://corp.example/")!, status: 302)
    response.headers.add("Location", bytes: Array("/a%20b c/".utf8) + [0xE9] + "?q=".utf8 + [0xFF])
    let next = try #require(Request(url: response.url).following(response))
    #expect(try HTTPURL(next.url).path == "/a%20b%20c/%E9?q=%FF")
  }
}
