import SallyportWire
import TestSupport
import Testing

struct CapsuleTests {
  private func read(_ pieces: [[UInt8]]) throws(CapsuleError) -> [[UInt8]] {
    var reader = CapsuleReader()
    var payloads: [[UInt8]] = []
    for piece in pieces { try reader.read(piece.span) { payloads.append(Array($0)) } }
    try reader.finish()
    return payloads
  }

  private func request(for path: String) -> RequestHead {
    var head = RequestHead()
    head.pathRange = head.fields.store(path.utf8Span.span)
    return head
  }

  @Test func payloadsKeepTheirBoundariesHoweverTheStreamIsCut() throws {
    var random = SeededGenerator(seed: 1)
    let payloads = [0, 1, 62, 63, 0, 1200, 16382, 16383, 65527, 0].map { random.bytes($0...$0) }
    let stream = payloads.flatMap { datagramCapsule($0) }

    #expect(try read([stream]) == payloads)
    #expect(try read(stream.map { [$0] }) == payloads)
    #expect(try read(random.split(stream)) == payloads)
  }

  @Test(arguments: [1, 2, 4, 8]) func anIntegerMayHaveMoreBytesThanItNeeds(size: Int) throws {
    let zero = variableLengthInteger(0, size: size)
    let stream = zero + variableLengthInteger(size + 2, size: size) + zero + [7, 8]

    #expect(try read([stream]) == [[7, 8]])
    #expect(try read(stream.map { [$0] }) == [[7, 8]])
  }

  @Test func otherTypesAndContextsAreSkippedWithoutBeingKept() throws {
    let large = [UInt8](repeating: 1, count: 100_000)
    let stream = capsule(type: 0x17, large) + capsule(type: 1 << 61, []) + datagramCapsule(large, context: 2)
    #expect(try read([stream + datagramCapsule([9])]) == [[9]])

    var reader = CapsuleReader()
    let endless = [0x17] + variableLengthInteger((1 << 62) - 1) + large
    try reader.read(endless.span) { _ in Issue.record("nothing is a payload") }
    #expect(reader.bufferedBytes == 0)
  }

  @Test(
    arguments: [
      ([0, 0], CapsuleError.missingContext), ([0, 1, 0x40, 0], .missingContext),
      ([0, 3, 0x80, 0, 0, 0], .missingContext),
      ([0] + variableLengthInteger(65529) + [0], .payloadTooLarge),
      ([0] + variableLengthInteger((1 << 62) - 1) + [0], .payloadTooLarge),
      ([0x40], .cutShort), ([0], .cutShort), ([0, 2], .cutShort), ([0, 2, 0], .cutShort), ([1, 1], .cutShort),
    ] as [([UInt8], CapsuleError)])
  func aMalformedStreamIsRefused(stream: [UInt8], error: CapsuleError) {
    #expect(throws: error) { try read([stream]) }
    #expect(throws: error) { try read(stream.map { [$0] }) }
  }

  @Test(arguments: [0, 62, 63, 16382, 16383, 65527]) func aHeaderHasTheFewestBytes(length: Int) {
    var header: [UInt8] = []
    DatagramCapsule.withHeader(forPayloadOf: length) { header = Array($0) }
    #expect(header == [0] + variableLengthInteger(length + 1) + [0])
  }

  @Test(arguments: [
    ("VoIP.corp.test/3478/", "voip.corp.test:3478"), ("192.0.2.6/443/", "192.0.2.6:443"),
    ("2001%3Adb8%3A%3a42/53/", "[2001:db8::42]:53"), ("2001:db8::42/53/", "[2001:db8::42]:53"),
    ("a.test/53", nil), ("a.test/53/x", nil), ("a.test/53/?x", nil), ("a.test//", nil), ("/53/", nil),
    ("a.test/0/", nil), ("a.test/65536/", nil), ("a.test/+53/", nil), ("a.test%2F53/53/", nil), ("a.test%00/53/", nil),
    ("fe80%3A%3A1%25eth0/53/", nil), ("%2A/%2A/", nil), ("127.1/53/", nil), ("a.test:54/53/", nil),
  ])
  func thePathNamesTheTarget(rest: String, target: String?) {
    #expect(request(for: "/.well-known/masque/udp/" + rest).udpTarget?.description == target)
    #expect(request(for: "/.well-known/masque/ip/" + rest).udpTarget == nil)
  }
}
