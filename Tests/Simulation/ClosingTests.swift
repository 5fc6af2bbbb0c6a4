import SallyportMetrics
import SallyportWire
import Testing

/// Half-closes, resets and drains: what was sent arrives, and what was cut short never looks whole.
@Suite struct ClosingTests {
  private let rawGet = "GET http://app.corp.test/ HTTP/1.1\r\nHost: app.corp.test\r\n\r\n"

  @Test(arguments: clientProtocols)
  func eachDirectionOfATunnelEndsByItself(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.tunnelServer()
      let tunnel = simulation.client(httpProtocol).tunnel()

      tunnel.finish()
      #expect(server.streams[0].hasEnded)
      simulation.advance(.seconds(30))
      server.streams[0].send("answer")
      server.streams[0].finish()
      #expect(tunnel.text == "answer" && tunnel.hasEnded)
      #expect(gateway.outcomes == [.ok])
    }
  }

  @Test(arguments: clientProtocols)
  func whatAServerSendsBeforeItsResetStillArrives(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.tunnelServer()
      let tunnel = simulation.client(httpProtocol).tunnel()

      simulation.act {
        server.streams[0].send("goodbye")
        server.streams[0].close()
      }
      #expect(tunnel.text == "goodbye")
      #expect(tunnel.failure == .reset)
      #expect(gateway.outcomes == [.connectionTerminated])
    }
  }

  @Test func aResetThatIsReportedToAWriteDoesNotLookLikeACleanEnd() throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      let server = simulation.tunnelServer()
      let tunnel = simulation.client(.http1).tunnel()
      let stream = server.streams[0]
      stream.pauseReading()
      tunnel.send("half")
      // So much is written at once, while the socket still delivers what came before the reset.
      stream.onEvent = {
        stream.onEvent = nil
        stream.send(Payload.bytes(256 << 10))
      }

      tunnel.close()
      #expect(stream.text == "half")
      #expect(!stream.hasEnded)
      #expect(stream.failure == .reset)
    }
  }

  @Test func aSlowResponseReachesAClientThatHasFinishedSending() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      let client = simulation.rawClient(.http1)
      client.send(rawGet)
      client.finish()

      simulation.advance(.seconds(30))
      server.requests[0].respond()
      #expect(client.text.hasPrefix("HTTP/1.1 200 ") && client.text.hasSuffix("\r\n\r\nok"))
      #expect(gateway.outcomes == [.ok])
    }
  }

  @Test(arguments: [true, false])
  func aPauseInTheBodyDoesNotCutOffAClientThatHasFinishedSending(hasLength: Bool) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      let client = simulation.rawClient(.http1)
      client.send(rawGet)
      client.finish()
      server.requests[0].beginResponse(length: hasLength ? 2 : nil)
      server.requests[0].send("a")

      simulation.advance(.seconds(30))
      server.requests[0].send("b")
      server.requests[0].endResponse()
      // The gateway's probe for a client that has left is a leading zero of the next chunk's size.
      #expect(client.text.hasSuffix(hasLength ? "\r\n\r\nab" : "\r\n\r\n1\r\na\r\n01\r\nb\r\n0\r\n\r\n"))
      #expect(gateway.outcomes == [.ok])
    }
  }

  @Test func aClientThatHasClosedIsNoticedWhileTheServerIsSilent() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      let client = simulation.client(.http1)
      client.get()
      client.exit()

      // A FIN alone may be a half-close, so the gateway probes with a byte, and gets a reset.
      simulation.advance(past: .milliseconds(750)) { #expect(gateway.records.isEmpty) }
      #expect(gateway.outcomes == [.clientClosed])
      #expect(server.requests[0].failure == .reset)
    }
  }

  @Test(arguments: clientProtocols, SimulatedServer.Kind.http)
  func anUploadThatIsAbortedNeverLooksWhole(over httpProtocol: HTTPProtocol, to kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(kind.servers)
      let server = simulation.server(kind)
      let upload = simulation.client(httpProtocol).begin("POST", kind.url)
      upload.send("half")

      upload.close()
      #expect(server.requests[0].failure != nil && !server.requests[0].hasEnded)
      #expect(gateway.outcomes == [.clientClosed])
    }
  }

  @Test func aConnectionThatIsResetLeavesARecordForEachOfItsStreams() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1)
      simulation.tunnelServer()
      simulation.dropPackets(port: 443)
      let client = simulation.client()
      client.get()
      client.get("https://app.corp.test/")
      client.tunnel()

      client.reset()
      #expect(gateway.outcomes == [.clientClosed, .clientClosed, .ok])
    }
  }

  @Test(arguments: clientProtocols)
  func aRequestThatArrivesTogetherWithItsConnectionsResetHasARecord(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      simulation.network.conditions.latency = 50...50
      let gateway = try simulation.startGateway()
      let client = simulation.client(httpProtocol)
      // Over HTTP/1.1 the request goes out with the end of the handshake, which the gateway answers into the reset.
      while !client.hasRoom { simulation.advance(.milliseconds(50)) }

      client.get()
      client.reset()
      simulation.advance(.seconds(1))
      #expect(gateway.outcomes == [.clientClosed])
    }
  }

  @Test func aClosedConnectionLingersUntilASlowClientHasItsResponse() throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      simulation.server(.http1).onRequest = { $0.respond(body: Payload.bytes(100_000)) }
      let client = simulation.rawClient(.http1)
      client.pauseReading()
      client.send("GET http://app.corp.test/ HTTP/1.1\r\nHost: app.corp.test\r\nConnection: close\r\n\r\n")

      simulation.advance(.seconds(30))
      client.resumeReading()
      #expect(Array(client.received.suffix(100_000)).isSame(as: Payload.bytes(100_000)))
      #expect(client.hasEnded)
    }
  }

  @Test(arguments: clientProtocols)
  func aDrainWaitsForARequestThatIsUnderWay(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      let request = simulation.client(httpProtocol).get()
      var isDrained = false
      gateway.onEachWorker { $0.drain(within: .seconds(30)) { isDrained = true } }

      simulation.advance(.seconds(20))
      #expect(!isDrained)
      server.requests[0].respond()
      simulation.advance(.seconds(2))
      #expect(request.text == "ok")
      #expect(isDrained)
      #expect(gateway.transactionLog.lines.count == 1)
    }
  }

  @Test func whatOutlastsTheDrainIsEndedAndRecorded() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1)
      simulation.tunnelServer()
      let client = simulation.client()
      let request = client.get()
      let tunnel = client.tunnel()
      var loggedAtTheEnd: Int?
      gateway.onEachWorker { $0.drain(within: .seconds(30)) { loggedAtTheEnd = gateway.transactionLog.lines.count } }

      simulation.advance(.milliseconds(29_990))
      #expect(gateway.records.isEmpty)
      simulation.advance(.milliseconds(100))
      #expect(request.status == 503)
      #expect(tunnel.isOver)
      #expect(gateway.outcomes == [.shutdown, .shutdown])
      #expect(loggedAtTheEnd == 2)
    }
  }

  @Test(arguments: clientProtocols)
  func aRequestThatCrossesTheStartOfADrainIsServed(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      simulation.network.conditions.latency = 50...50
      let gateway = try simulation.startGateway()
      simulation.server(.http1).answerEveryRequest()
      let client = simulation.client(httpProtocol)
      simulation.advance(.seconds(1))

      let request = client.request("POST", body: [1])
      gateway.onEachWorker { $0.drain(within: .seconds(30)) {} }
      simulation.advance(.seconds(2))
      #expect(request.text == "ok")
      #expect(!client.isOpen)
    }
  }

  @Test(arguments: clientProtocols)
  func anUpgradedRequestRelaysBothWaysAndCountsAsATunnel(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      let socket = simulation.client(httpProtocol).begin("GET", hasBody: false, upgrade: "websocket")
      server.requests[0].beginResponse(101)

      simulation.advance(.seconds(120))
      socket.send("ping")
      server.requests[0].send("pong")
      #expect(socket.status == (httpProtocol.supportsExtendedConnect ? 200 : 101))
      #expect([server.requests[0].text, socket.text] == ["ping", "pong"])
      #expect(gateway.workers[0].openTunnelCount == 1)
    }
  }
}
