import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportWire
import Testing

/// The gateway's own requests have the rights of an identity, and leave no record.
@Suite struct OutboundRequestTests {
  private final class Call {
    var response: OutboundRequest.Response?
    var failure: Outcome?

    init(_ url: String = "http://app.corp.test/", from gateway: SimulatedGateway) throws {
      let authority = try #require(gateway.workers[0].snapshot.deviceAuthority)
      let identity = try gateway.workers[0].snapshot.authenticator.device("laptop", from: authority).identity
      gateway.onEachWorker { worker in
        OutboundRequest.send(RequestHead("GET", url), as: identity, timeout: .seconds(5), bodyLimit: 10, on: worker) {
          switch $0 {
          case .success(let response): self.response = response
          case .failure(let termination): self.failure = termination.outcome
          }
        }
      }
    }
  }

  @Test func itGetsItsResponseAndLeavesNoRecord() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.https).answerEveryRequest()

      let response = try #require(try Call("https://app.corp.test/", from: gateway).response)
      #expect(response.status == 200 && response.isComplete)
      #expect(response.body == Array("ok".utf8))
      #expect(gateway.records.isEmpty)
    }
  }

  @Test func itIsDecidedAsTheIdentitysOwnRequestWouldBe() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.dns.records["wiki.corp.test"] = [ip("127.0.0.1")]

      #expect(try Call("http://unlisted.test/", from: gateway).failure == .notAllowed)
      #expect(try Call("http://wiki.corp.test/", from: gateway).failure == .addressProhibited)
      #expect(gateway.dials.isEmpty)
    }
  }

  @Test func itEndsAtItsOwnTimeout() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1)
      let call = try Call(from: gateway)

      simulation.advance(past: .seconds(5)) { #expect(call.failure == nil) }
      #expect(call.failure == .httpResponseTimeout)
    }
  }

  @Test func aBodyBeyondTheLimitIsCutOffAndTheStatusStands() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1).onRequest = { $0.respond(410, body: Payload.bytes(1 << 20)) }

      let response = try #require(try Call(from: gateway).response)
      #expect(response.status == 410 && !response.isComplete)
      #expect(response.body.count <= 10)
    }
  }

  @Test func aStaleConnectionEarnsOneRetry() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1).answerEveryRequest()
      _ = try Call(from: gateway)
      server.onRequest = { simulation.after(.seconds(0), $0.connection.reset) }

      #expect(try Call(from: gateway).failure == .connectionTerminated)
      #expect(server.requests.count == 3)
    }
  }

  @Test func itEndsWhenItsDeviceIsBlocked() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.dropPackets()
      let call = try Call(from: gateway)

      gateway.changeRegistry(concerning: "dave") { $0.laptop?.apply(.block) }
      #expect(call.failure == .revoked)
    }
  }
}
