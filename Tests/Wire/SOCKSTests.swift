import Testing

@testable import SallyportWire

struct SOCKSTests {
  static func named(_ name: String, port: [UInt8] = [0, 22]) -> [UInt8] {
    [5, 1, 0, 3, UInt8(name.utf8.count)] + name.utf8 + port
  }

  static let requests: [([UInt8], String)] = [
    ([5, 1, 0, 1, 10, 0, 0, 7, 0x15, 0x38], "10.0.0.7:5432"),
    ([5, 1, 0, 4, 0xFD] + [UInt8](repeating: 0, count: 14) + [1, 0xFF, 0xFF], "[fd00::1]:65535"),
    (named("Build.Corp.Example."), "build.corp.example:22"),
    (named("::1"), "[::1]:22"),
  ]

  static let refusals: [([UInt8], SOCKSReply)] = [
    ([4], .generalFailure),
    ([5, 2, 0, 1, 0], .commandNotSupported),
    ([5, 3, 0, 1, 0], .commandNotSupported),
    ([5, 1, 0, 2, 0], .addressTypeNotSupported),
    (named(""), .generalFailure),
    (named("a.test\r\nHost: b"), .generalFailure),
    (named("a.test\0b.test"), .generalFailure),
    (named("127.1"), .generalFailure),
    (named(String(repeating: "a", count: 255)), .generalFailure),
    (named("a.test", port: [0, 0]), .generalFailure),
  ]

  @Test(arguments: requests)
  func aRequestIsReadWholeByteByByteAndWithMoreAfterIt(bytes: [UInt8], server: String) throws {
    for count in bytes.indices { #expect(try SOCKSRequest.parse(Array(bytes[..<count])) == nil) }
    for input in [bytes, bytes + [1, 2, 3]] {
      let request = try #require(try SOCKSRequest.parse(input))
      #expect(request.length == bytes.count)
      #expect(request.server.description == server)
    }
  }

  @Test(arguments: refusals)
  func aBadRequestGetsItsReply(bytes: [UInt8], reply: SOCKSReply) {
    #expect(throws: reply) { try SOCKSRequest.parse(bytes) }
  }

  @Test func aGreetingCountsOnlyItsOwnMethods() throws {
    #expect(try SOCKSGreeting.parse([]) == nil)
    #expect(try SOCKSGreeting.parse([5, 2, 2]) == nil)
    #expect(try SOCKSGreeting.parse([5, 2, 2, 0, 5]) == SOCKSGreeting(length: 4, offersNoAuthentication: true))
    #expect(try SOCKSGreeting.parse([5, 1, 2, 0]) == SOCKSGreeting(length: 3, offersNoAuthentication: false))
    #expect(try SOCKSGreeting.parse([5, 0]) == SOCKSGreeting(length: 2, offersNoAuthentication: false))
    #expect(throws: SOCKSReply.generalFailure) { try SOCKSGreeting.parse([4, 1]) }
  }
}
