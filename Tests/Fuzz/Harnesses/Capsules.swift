import SallyportWire
import TestSupport

func checkCapsules(_ input: [UInt8]) throws {
  let expected = CapsuleReading(of: input)
  for pieces in [[input], input.pieces] {
    var reader = CapsuleReader()
    var reading = CapsuleReading()
    var mostHeld = 0
    do {
      for piece in pieces {
        try reader.read(piece.span) { reading.payloads.append(Array($0)) }
        mostHeld = max(mostHeld, reader.bufferedBytes)
      }
      try reader.finish()
      reading.isComplete = true
    } catch {}
    try require(reading == expected, "another reader finds the same, however the stream is cut")
    try require(mostHeld <= 2 * input.count + 64, "a length that is only claimed takes no memory")
  }

  var rewritten: [UInt8] = []
  for payload in expected.payloads {
    DatagramCapsule.withHeader(forPayloadOf: payload.count) { rewritten.append($0) }
    rewritten += payload
  }
  try require(CapsuleReading(of: rewritten).payloads == expected.payloads, "what is written can be read")
}

func checkUDPPath(_ input: [UInt8]) throws {
  func target(of rest: some Sequence<UInt8>) -> Endpoint? {
    var head = RequestHead()
    let path = Array("/.well-known/masque/udp/".utf8) + rest
    head.pathRange = head.fields.store(path.span)
    return head.udpTarget
  }
  guard let found = target(of: input) else { return }
  try require(Endpoint(found.description) == found, "a record names the same server")
  try require(target(of: "\(found.host.description.percentEncoded)/\(found.port)/".utf8) == found, "its path does too")
}
