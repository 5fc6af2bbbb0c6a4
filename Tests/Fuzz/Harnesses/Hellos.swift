import SallyportWire
import TestSupport

private struct HelloReading: Equatable {
  var events: [HelloReader.Event] = []
  /// The offset at which each hello ended.
  var ends: [Int] = []
  var isMalformed = false

  init(_ input: [UInt8], cuts: [Int], from sender: HelloReader.Sender) {
    var reader = HelloReader(from: sender)
    var offset = 0
    do {
      for cut in cuts {
        while let event = try reader.read(input.span.extracting(first: cut), at: &offset) {
          events.append(event)
          if event == .otherProtocol { return }
          if event != .fatalAlert { ends.append(offset) }
        }
      }
    } catch {
      isMalformed = true
    }
  }
}

/// Checks the reading of TLS records. The input is all that one end of a tunnel sends.
func checkRecords(_ input: [UInt8], from sender: HelloReader.Sender) throws {
  try require(
    HelloReading(input, cuts: [input.count], from: sender) == HelloReading(input, cuts: input.cuts, from: sender),
    "records are parsed the same however they are split")
}

func checkPreface(_ input: [UInt8]) throws {
  func preface(cuts: [Int]) -> Preface? {
    var scanner = PrefaceScanner()
    for cut in cuts {
      if let preface = scanner.scan(input.span.extracting(first: cut)) { return preface }
    }
    return nil
  }
  try require(preface(cuts: [input.count]) == preface(cuts: input.cuts), "a preface is the same however it is split")
}

func checkClientHello(_ body: [UInt8]) throws {
  guard case .clientHello(let hello) = try event(inBody: body, from: .client), let name = hello.serverName,
    name.utf8.allSatisfy({ $0 < 0x80 })
  else { return }
  try require(body.contains(TLSHelloBuilder.serverNames(name)), "the name is the only one of its extension")
}

func checkServerHello(_ body: [UInt8]) throws {
  guard case .serverHello(let hello) = try event(inBody: body, from: .server) else { return }
  let cipher = body.dropFirst(35 + Int(body[34])).prefix(2)
  try require(
    cipher.elementsEqual(TLSHelloBuilder.number(Int(hello.cipherSuite.number))), "the cipher follows the session")
  let stated = TLSVersion(rawValue: UInt16(body[0]) << 8 | UInt16(body[1]))
  try require(
    hello.version == stated || (stated == .tls12 && hello.version == .tls13), "no old version passes for a newer one")
  try require(
    !hello.isRetryRequest || body[2..<34].elementsEqual(TLSHelloBuilder.retryRandom), "a retry has its marker")
}

/// Reads a hello with this body, or returns nil if it is malformed.
private func event(inBody body: [UInt8], from sender: HelloReader.Sender) throws -> HelloReader.Event? {
  let message = [sender == .client ? 1 : 2] + TLSHelloBuilder.vector(body, lengthBytes: 3)
  let inOne = TLSHelloBuilder.records(message)
  let scattered = message.pieces.flatMap { TLSHelloBuilder.warning + TLSHelloBuilder.records($0) }
  let one = HelloReading(inOne, cuts: [inOne.count], from: sender)
  let other = HelloReading(scattered, cuts: [scattered.count], from: sender)
  try require(one.isMalformed || one.ends == [inOne.count], "no hello passes unjudged")
  try require(
    one.events == other.events && one.isMalformed == other.isMalformed, "a hello is the same in many records")
  return one.events.first
}
