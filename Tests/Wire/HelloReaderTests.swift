import SallyportWire
import TestSupport
import Testing

@Suite struct HelloReaderTests {
  /// Returns the first event in words, and how many bytes it took.
  func read(_ pieces: [[UInt8]], from sender: HelloReader.Sender) -> (event: String, length: Int) {
    var reader = HelloReader(from: sender)
    var length = 0
    for piece in pieces {
      var offset = 0
      do {
        let event = try reader.read(piece.span, at: &offset)
        length += offset
        switch event {
        case .clientHello(let hello): return (hello.serverName ?? "no name", length)
        case .serverHello(let hello):
          return ("\(hello.version?.description ?? "unknown")\(hello.isRetryRequest ? " retry" : "")", length)
        case .fatalAlert: return ("alert", 0)
        case .otherProtocol: return ("other", 0)
        case nil: continue
        }
      } catch {
        return ("malformed", 0)
      }
    }
    return ("incomplete", 0)
  }

  @Test(arguments: [
    (
      TLSHelloBuilder.client(
        extensions: TLSHelloBuilder.tlsExtension(0xFE0D, [1, 2, 3]) + TLSHelloBuilder.serverNames("a.test")), "a.test"
    ),
    (TLSHelloBuilder.client(extensions: nil), "no name"),
    (TLSHelloBuilder.client(extensions: TLSHelloBuilder.serverNames("a.test", "b.test")), "malformed"),
    (
      TLSHelloBuilder.client(extensions: TLSHelloBuilder.serverNames("a.test") + TLSHelloBuilder.serverNames("b.test")),
      "malformed"
    ),
    (TLSHelloBuilder.client(extensions: [0, 0, 0, 9]), "malformed"),
    ([1, 0xFF, 0xFF, 0xFF], "malformed"),
  ])
  func readsAClientHello(message: [UInt8], expected: String) {
    #expect(read([TLSHelloBuilder.records(message)], from: .client).event == expected)
  }

  @Test(arguments: [
    (TLSHelloBuilder.records(TLSHelloBuilder.server(version: 0x0300)), "SSLv3"),
    (
      TLSHelloBuilder.warning + TLSHelloBuilder.records([0, 0, 0, 0] + TLSHelloBuilder.server(version: 0x0301)),
      "TLSv1.0"
    ),
    (
      TLSHelloBuilder.records(TLSHelloBuilder.server(version: 0x0303, extensions: TLSHelloBuilder.selectingTLS13)),
      "TLSv1.3"
    ),
    (
      TLSHelloBuilder.records(
        TLSHelloBuilder.server(
          version: 0x0303, random: TLSHelloBuilder.retryRandom, extensions: TLSHelloBuilder.selectingTLS13)),
      "TLSv1.3 retry"
    ),
    (
      TLSHelloBuilder.records(TLSHelloBuilder.server(version: 0x0301, extensions: TLSHelloBuilder.selectingTLS13)),
      "malformed"
    ),
    (TLSHelloBuilder.records(TLSHelloBuilder.server(version: 0x0200)), "unknown"),
    (TLSAlert.protocolVersion.record, "alert"),
    (Array("S".utf8), "other"),
    ([22, 0], "other"),
  ])
  func readsWhatAServerSends(bytes: [UInt8], expected: String) {
    #expect(read([bytes], from: .server).event == expected)
    #expect(read(bytes.map { [$0] }, from: .server).event == expected)
  }

  @Test func findsAHelloInAnyRecordsAndWritesAndStopsAtItsEnd() {
    for seed in 0..<150 {
      var random = SeededGenerator(seed: seed)
      let hello = TLSHelloBuilder.client(
        extensions: TLSHelloBuilder.tlsExtension(51, random.bytes(0...1800))
          + TLSHelloBuilder.serverNames("s\(seed).test"))
      let records = TLSHelloBuilder.records(random.split(hello))
      let result = read(random.split(records + random.bytes(0...20)), from: .client)
      #expect(result == ("s\(seed).test", records.count), "seed \(seed)")
    }
  }

  @Test func damagedInputGetsOneVerdictHoweverItIsSplit() {
    var verdicts = Set<String>()
    for seed in 0..<3000 {
      var random = SeededGenerator(seed: seed)
      let sender: HelloReader.Sender = seed.isMultiple(of: 2) ? .client : .server
      let hello =
        sender == .client
        ? TLSHelloBuilder.client(extensions: TLSHelloBuilder.serverNames("a.test"))
        : TLSHelloBuilder.server(version: 0x0303, extensions: TLSHelloBuilder.selectingTLS13)
      let bytes = random.mutate(TLSHelloBuilder.records(hello), favouring: [0, 1, 2, 3, 21, 22, 255])
      let whole = read([bytes], from: sender)
      #expect(whole == read(random.split(bytes), from: sender), "seed \(seed)")
      verdicts.insert(whole.event)
    }
    #expect(verdicts.isSuperset(of: ["a.test", "TLSv1.3", "malformed", "incomplete", "other"]))
  }
}
