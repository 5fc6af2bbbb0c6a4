import SallyportMetrics
import SallyportWire
import Testing

/// A push goes to an HTTP/2 client, or waits in the store for an HTTP/1.1 client's next request.
@Suite struct PushTests {
  private let servers = SimulatedServer.Kind.h2c.servers
  private let style = "http://app.corp.test/style.css"

  @Test func aPromiseThatIsNeverKeptEndsAfterTheResponseTimeout() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers)
      let server = simulation.server(.h2c)
      let request = simulation.client().get()
      let promised = try #require(server.requests[0].push(style))
      server.requests[0].respond()

      simulation.advance(past: .seconds(60)) { #expect(!request.pushes[0].exchange.isOver) }
      #expect(request.pushes[0].exchange.failure == .reset)
      #expect(promised.failure == .reset)
      #expect(gateway.outcomes == [.ok, .httpResponseTimeout])
    }
  }

  @Test func aStoredPushAnswersOneRequestOfItsUserOnAnyWorker() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers, workers: 2)
      let server = simulation.server(.h2c)
      simulation.client(.http1).get()
      server.requests[0].push(style)?.respond(body: Array("pushed".utf8))
      server.answerEveryRequest()

      let logins = [ClientLogin.token("bob"), .token("bob"), .certificate("alice"), .certificate("alice")]
      #expect(logins.map { simulation.client(.http1, as: $0).get(style).text } == ["ok", "ok", "pushed", "ok"])
      #expect(gateway.shared.pushStore.statistics.used == 1)
    }
  }

  @Test func aStoredPushExpires() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers)
      let server = simulation.server(.h2c)
      simulation.client(.http1).get()
      server.requests[0].push(style)?.respond(body: Array("pushed".utf8))
      server.answerEveryRequest()

      simulation.advance(past: .seconds(30)) { #expect(gateway.shared.pushStore.statistics.storedBytes > 0) }
      #expect(gateway.shared.pushStore.statistics.wasted == 1)
      #expect(simulation.client(.http1).get(style).text == "ok")
    }
  }

  @Test func aRequestStreamsFromAPushThatIsStillArriving() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(servers, workers: 2)
      let server = simulation.server(.h2c)
      simulation.client(.http1).get()
      let pushed = try #require(server.requests[0].push(style))
      let request = simulation.client(.http1).get(style)

      // Beyond `limits.push_size`, which holds only for a push that nobody waits for.
      pushed.respond(body: Payload.bytes(5 << 20))
      #expect(request.received.isSame(as: Payload.bytes(5 << 20)))
      #expect(server.requests.count == 1)
    }
  }

  @Test func aRequestThatWaitsForAPushGoesToTheServerIfThePushIsCancelled() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers)
      let server = simulation.server(.h2c)
      simulation.client(.http1).get()
      let pushed = try #require(server.requests[0].push(style))
      let request = simulation.client(.http1).get(style)
      server.answerEveryRequest()

      pushed.close()
      #expect(request.text == "ok")
      #expect(gateway.attempts.map(\.resourceFetchType) == [.serverPush, .networkLoad])
    }
  }

  @Test func aPushOutlivesTheRequestThatCausedIt() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(servers)
      let server = simulation.server(.h2c)
      let request = simulation.client().get()
      let pushed = try #require(server.requests[0].push(style))

      request.close()
      pushed.respond(body: Array("pushed".utf8))
      #expect(request.pushes.map(\.exchange.text) == ["pushed"])
      #expect(gateway.outcomes == [.clientClosed, .ok])
    }
  }
}
