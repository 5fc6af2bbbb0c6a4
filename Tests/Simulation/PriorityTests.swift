import SallyportMetrics
import SallyportWire
import Testing

/// The order in which responses cross a client's connection while that is the bottleneck.
@Suite struct PriorityTests {
  private static let size = 4 << 20
  private static let body = Payload.bytes(size)
  /// What the buffers between the gateway and the client hold, and so what can't be overtaken.
  private static let buffered = 512 << 10
  /// The most that less urgent responses get while one body is sent: a sixteenth, and what was buffered.
  private static let smallShare = size / 15 + buffered

  /// A client on a slow link, and servers on fast ones that answer everything with `body`.
  private struct SlowLink {
    let simulation: Simulation
    let gateway: SimulatedGateway
    let server: SimulatedServer
    let client: SimulatedClient
    private let url: String

    init(in simulation: Simulation, to kind: SimulatedServer.Kind = .http1, body: [UInt8] = body) throws {
      self.simulation = simulation
      url = kind.url
      gateway = try simulation.startGateway(kind.servers)
      server = simulation.server(kind)
      server.onRequest = { $0.respond(body: body) }
      simulation.tunnelServer().onStream = { stream in stream.sendInPieces(body) { stream.finish() } }
      simulation.network.conditions = .init(latency: 5...5, bufferSize: 128 << 10)
      client = simulation.client()
      simulation.advance(.milliseconds(100))
      simulation.network.conditions = .init(bufferSize: 1 << 20)
    }

    func get(_ priority: String?) -> ClientExchange {
      client.request("GET", url, headers: priority.map { ["Priority": $0] } ?? [:])
    }

    func tunnel(_ priority: String?) -> ClientExchange {
      client.tunnel(headers: priority.map { ["Priority": $0] } ?? [:])
    }

    /// Lets time pass until an exchange is over, and returns how many bytes each of the others got meanwhile.
    func bytes(of others: [ClientExchange], untilEndOf exchange: ClientExchange) -> [Int] {
      let before = others.map(\.received.count)
      for _ in 0..<2000 where !exchange.isOver { simulation.advance(.milliseconds(5)) }
      #expect(exchange.hasEnded)
      return zip(others, before).map { $0.received.count - $1 }
    }

    func bytes(of other: ClientExchange, untilEndOf exchange: ClientExchange) -> Int {
      bytes(of: [other], untilEndOf: exchange)[0]
    }
  }

  @Test(arguments: SimulatedServer.Kind.http, [("u=1", nil), (nil, "u=7"), ("u=5, i", "u=6")] as [(String?, String?)])
  func aMoreUrgentResponseOvertakes(from kind: SimulatedServer.Kind, priorities: (String?, String?)) throws {
    try simulate { simulation in
      let link = try SlowLink(in: simulation, to: kind)
      let earlier = link.get(priorities.1)
      simulation.advance(.milliseconds(30))
      let urgent = link.get(priorities.0)
      for _ in 0..<100 where urgent.head == nil { simulation.advance(.milliseconds(5)) }

      #expect(link.bytes(of: earlier, untilEndOf: urgent) < Self.smallShare)
      _ = link.bytes(of: [], untilEndOf: earlier)
      #expect(urgent.received.isSame(as: Self.body) && earlier.received.isSame(as: Self.body))
      #expect(link.server.requests.map { $0.head.fields.value("priority") } == [priorities.1, priorities.0])
    }
  }

  @Test func aMoreUrgentTunnelOvertakes() throws {
    try simulate { simulation in
      let link = try SlowLink(in: simulation)
      let others = [link.tunnel(nil), link.get(nil)]

      #expect(link.bytes(of: others, untilEndOf: link.tunnel("u=1, i")).reduce(0, +) < Self.smallShare)
    }
  }

  @Test func theLeastUrgentResponseKeepsMoving() throws {
    try simulate { simulation in
      let link = try SlowLink(in: simulation)
      let urgent = link.get("u=0")
      simulation.advance(.milliseconds(30))

      #expect((Self.size / 32..<Self.smallShare).contains(link.bytes(of: link.get("u=7"), untilEndOf: urgent)))
    }
  }

  @Test func responsesThatAreNotIncrementalGoInTheOrderOfTheirRequests() throws {
    try simulate { simulation in
      let link = try SlowLink(in: simulation)
      link.server.onRequest = { _ in }
      let exchanges = (0..<3).map { _ in link.get("u=2") }
      simulation.advance(.milliseconds(30))
      for request in link.server.requests.reversed() { request.respond(body: Self.body) }

      #expect(link.bytes(of: Array(exchanges[1...]), untilEndOf: exchanges[0]).reduce(0, +) < Self.smallShare)
      #expect(link.bytes(of: exchanges[2], untilEndOf: exchanges[1]) < Self.smallShare)
    }
  }

  @Test func tunnelsAndResponsesWithoutAPriorityShareWithOneThatIsNotIncremental() throws {
    try simulate { simulation in
      let link = try SlowLink(in: simulation)
      let first = link.get("u=3")
      _ = link.get("u=7")
      let others = [link.get(nil), link.get("i"), link.get("u=0,"), link.tunnel(nil), link.tunnel("u=3")]

      let counts = link.bytes(of: [first] + others, untilEndOf: others[0])
      #expect(counts.allSatisfy { $0 > Self.size * 3 / 4 }, "\(counts)")
    }
  }

  @Test func aMalformedPriorityChangesNothingAndReachesTheServer() throws {
    try simulate { simulation in
      let link = try SlowLink(in: simulation)
      let malformed = link.get("u=0, !")

      #expect(link.bytes(of: link.get(nil), untilEndOf: malformed) > Self.size * 3 / 4)
      #expect(link.server.requests[0].head.fields.value("priority") == "u=0, !")
    }
  }

  @Test func theGatewaysOwnResponsesGoBeforeTheMostUrgent() throws {
    try simulate { simulation in
      let link = try SlowLink(in: simulation, to: .h2c, body: Payload.bytes(128 << 10))
      let downloads = (0..<90).map { _ in link.get("u=0, i") }
      simulation.advance(.milliseconds(50))
      let own = link.client.request(
        "GET", "https://gateway.test:8443/.well-known/sallyport/", headers: ["Priority": "u=7"])

      #expect(link.bytes(of: downloads, untilEndOf: own).reduce(0, +) < Self.buffered + (256 << 10))
      #expect(own.text == "There is no control plane.\n")
    }
  }

  @Test func anUrgentResponseThatItsClientDoesNotReadHoldsUpNoOther() throws {
    try simulate { simulation in
      let link = try SlowLink(in: simulation)
      let urgent = link.get("u=0")
      urgent.pauseReading()

      #expect(link.bytes(of: urgent, untilEndOf: link.get("u=7")) == 0)
      urgent.resumeReading()
      _ = link.bytes(of: [], untilEndOf: urgent)
      #expect(urgent.received.isSame(as: Self.body))
    }
  }

  @Test func cancellingAResponseThatWaitsHarmsNoOther() throws {
    try simulate { simulation in
      let link = try SlowLink(in: simulation)
      let cancelled = [link.get("u=0"), link.get("u=7")]
      let plain = link.get(nil)
      simulation.advance(.milliseconds(50))
      for exchange in cancelled { exchange.close() }

      _ = link.bytes(of: [], untilEndOf: plain)
      #expect(plain.received.isSame(as: Self.body))
      #expect(link.gateway.outcomes == [.clientClosed, .clientClosed, .ok])
    }
  }

  @Test func aPriorityUpdateReordersResponsesUnlessItIsMalformedOrHuge() throws {
    try simulate { simulation in
      let link = try SlowLink(in: simulation)
      let demoted = link.get("u=1")
      let promoted = link.get(nil)
      simulation.advance(.milliseconds(30))
      link.client.updatePriority(of: demoted, to: "u=4")
      link.client.updatePriority(of: demoted, to: "u=0,")
      link.client.updatePriority(of: demoted, to: "u=0, a=" + String(repeating: "b", count: 10000))

      #expect(link.bytes(of: demoted, untilEndOf: promoted) < Self.smallShare + Self.buffered)
    }
  }

  @Test func aFloodOfPriorityUpdatesEndsTheConnection() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1)
      let client = simulation.client()
      let request = client.get()

      simulation.act { for _ in 0..<500 { client.updatePriority(of: request, to: "u=1") } }
      #expect(client.isOpen)
      simulation.act { for _ in 0..<1000 { client.updatePriority(of: request, to: "u=1") } }
      #expect(!client.isOpen)
      #expect(gateway.counters.cutConnections == ["empty_frames": 1])
    }
  }
}
