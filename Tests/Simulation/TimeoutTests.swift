import SallyportMetrics
import SallyportTransport
import SallyportWire
import Testing

@testable import SallyportProxy

/// Each timeout ends the wait that it covers, at its time, and no other wait. The tests use the default values.
@Suite struct TimeoutTests {
  @Test(arguments: clientProtocols)
  func aSilentNameServerEndsARequestAfterTheDNSTimeout(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.dns.silentServers = [ip("10.0.0.53")]
      let request = simulation.client(httpProtocol).get("http://slow.corp.test/")

      simulation.advance(past: .seconds(5)) { #expect(request.status == nil) }
      #expect(request.status == 504)
      #expect(gateway.outcomes == [.dnsTimeout])
      #expect(gateway.dials.isEmpty)
    }
  }

  @Test(arguments: clientProtocols)
  func anUnansweredDialEndsARequestAndATunnelAfterTheConnectTimeout(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.dropPackets()
      let exchanges = [
        simulation.client(httpProtocol).get(), simulation.client(httpProtocol).tunnel(to: "app.corp.test:80"),
      ]

      simulation.advance(past: .seconds(10)) { #expect(gateway.records.isEmpty) }
      #expect(exchanges.map(\.status) == [504, 504])
      #expect(gateway.outcomes == [.connectionTimeout, .connectionTimeout])
    }
  }

  @Test func theConnectTimeoutCoversTheServersTLSHandshake() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.tcp, port: 443)
      let request = simulation.client().get("https://app.corp.test/")

      simulation.advance(past: .seconds(10)) { #expect(request.status == nil) }
      #expect(request.refusal == "connection_timeout")
      #expect(gateway.attempts[0].connectionDates.secureConnectionStartDate != nil)
      #expect(gateway.attempts[0].connectionDates.secureConnectionEndDate == nil)
      #expect(server.streams[0].isOver)
    }
  }

  @Test func theConnectTimeoutCoversTheWaitForAnHTTP2ServersSettings() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(SimulatedServer.Kind.h2c.servers)
      simulation.server(.tcp)
      let request = simulation.client().get()

      simulation.advance(past: .seconds(10)) { #expect(request.status == nil) }
      #expect(request.refusal == "connection_timeout")
    }
  }

  @Test func theConnectTimeoutCoversAParentThatDoesNotAnswer() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(
        "servers: [{host: app.corp.test, ports: 22, allow: everyone, via: 'http://10.2.0.1:3128'}]")
      let parent = simulation.server(.tcp, at: "10.2.0.1", port: 3128)
      let tunnel = simulation.client().tunnel()

      simulation.advance(past: .seconds(10)) { #expect(tunnel.status == nil) }
      #expect(parent.streams[0].text.hasPrefix("CONNECT app.corp.test:22 "))
      #expect(tunnel.refusal == "connection_timeout")
    }
  }

  @Test(arguments: clientProtocols, SimulatedServer.Kind.http)
  func aServerThatNeverRespondsIsGivenUpAfterTheResponseTimeout(
    over httpProtocol: HTTPProtocol, to kind: SimulatedServer.Kind
  ) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(kind.servers)
      let server = simulation.server(kind)
      let request = simulation.client(httpProtocol).get(kind.url)

      simulation.advance(past: .seconds(60)) { #expect(request.status == nil) }
      #expect(request.status == 504)
      #expect(gateway.outcomes == [.httpResponseTimeout])
      #expect(server.requests.map(\.failure) == [.reset])
    }
  }

  @Test(arguments: clientProtocols)
  func theResponseTimeoutStartsWhenTheRequestHasEnded(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      simulation.server(.http1)
      let upload = simulation.client(httpProtocol).begin("POST")
      upload.send("first part")

      simulation.advance(.seconds(600))
      upload.finish()
      simulation.advance(past: .seconds(60)) { #expect(upload.status == nil) }
      #expect(upload.refusal == "http_response_timeout")
    }
  }

  @Test func aServerThatStopsReadingAnUploadGetsTheResponseTimeout() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1).onRequest = { $0.pauseReading() }
      simulation.client().request("POST", body: Payload.bytes(2 << 20))

      simulation.advance(past: .seconds(60)) { #expect(gateway.records.isEmpty) }
      #expect(gateway.outcomes == [.httpResponseTimeout])
    }
  }

  @Test func theIdleTimeoutTakesOverWhenAServerCatchesUpWithAnUpload() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("timeouts: {idle: 10s}")
      let server = simulation.server(.http1)
      server.onRequest = { $0.pauseReading() }
      let upload = simulation.client().begin("POST")
      let request = try #require(gateway.workers[0].tasks.members.first as? ForwardedRequest)
      while request.download?.source.isWritable == true { upload.send(Payload.bytes(16 << 10)) }
      upload.send("the last bytes, which find the server backed up")

      simulation.advance(.seconds(1))
      server.requests[0].resumeReading()
      simulation.advance(past: .seconds(10)) { #expect(upload.status == nil) }
      #expect(upload.refusal == "idle_timeout")
    }
  }

  @Test func anInterimResponseRestartsTheResponseTimeout() throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      let server = simulation.server(.http1)
      let request = simulation.client().get()

      simulation.advance(.seconds(50))
      server.requests[0].beginResponse(102)
      simulation.advance(past: .seconds(60)) { #expect(request.status == nil) }
      #expect(request.interimStatuses == [102])
      #expect(request.refusal == "http_response_timeout")
    }
  }

  @Test(arguments: clientProtocols)
  func aStreamedResponseMayBeSilentForLongerThanTheResponseTimeout(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      let request = simulation.client(httpProtocol).get()
      server.requests[0].beginResponse()
      server.requests[0].send("data: one\n\n")
      #expect(request.text == "data: one\n\n")

      simulation.advance(.seconds(600))
      server.requests[0].send("data: two\n\n")
      server.requests[0].endResponse()
      #expect(request.text == "data: one\n\ndata: two\n\n")
      #expect(gateway.outcomes == [.ok])
    }
  }

  @Test(arguments: clientProtocols)
  func anIdleTunnelIsClosedOnBothSides(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("timeouts: {idle: 100s}")
      let server = simulation.tunnelServer()
      let tunnel = simulation.client(httpProtocol).tunnel()

      simulation.advance(past: .seconds(100)) { #expect(!tunnel.isOver) }
      #expect(tunnel.failure == .reset)
      #expect(server.streams[0].failure == .reset)
      #expect(gateway.outcomes == [.idleTimeout])
    }
  }

  @Test(arguments: clientProtocols)
  func anIdleResponseBodyIsAbortedAndNotEnded(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("timeouts: {idle: 100s}")
      simulation.server(.http1).onRequest = { $0.beginResponse() }
      let request = simulation.client(httpProtocol).get()

      simulation.advance(past: .seconds(100)) { #expect(!request.isOver) }
      #expect(request.status == 200)
      #expect(request.failure != nil && !request.hasEnded)
      #expect(gateway.outcomes == [.idleTimeout])
    }
  }

  @Test(arguments: clientProtocols)
  func anIdleUploadGets408(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      _ = try simulation.startGateway("timeouts: {idle: 100s}")
      simulation.server(.http1)
      let upload = simulation.client(httpProtocol).begin("POST")

      simulation.advance(past: .seconds(100)) { #expect(upload.status == nil) }
      #expect(upload.status == 408)
      #expect(upload.refusal == "idle_timeout")
    }
  }

  @Test(arguments: clientProtocols)
  func noTimeoutEndsATunnelThatMovesInOneDirection(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("timeouts: {idle: 100s}")
      let server = simulation.tunnelServer()
      let tunnel = simulation.client(httpProtocol).tunnel()

      for _ in 0..<8 {
        simulation.advance(.seconds(99))
        server.streams[0].send("x")
      }
      tunnel.send("still here")
      #expect(tunnel.text == "xxxxxxxx")
      #expect(server.streams[0].text == "still here")
      #expect(gateway.records.isEmpty)
    }
  }

  @Test func aClientThatStartsNoHandshakeIsClosedAfterTheHandshakeTimeout() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let connection = simulation.rawTCPClient()

      simulation.advance(past: .seconds(10)) { #expect(!connection.isOver) }
      #expect(connection.hasEnded)
      #expect(gateway.counters.handshakeFailures == ["timeout": 1])
    }
  }

  @Test func halfAProxyHeaderCountsAgainstTheHandshakeTimeout() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("proxy_protocol: [\(Simulation.peerAddress.description)]")
      let connection = simulation.rawTCPClient()
      simulation.advance(.seconds(4))
      connection.send("PROXY TCP4 10.")

      simulation.advance(past: .seconds(6)) { #expect(!connection.isOver) }
      #expect(connection.hasEnded)
      #expect(gateway.counters.handshakeFailures == ["timeout": 1])
    }
  }

  @Test func moreBytesDoNotExtendTheHeadTimeout() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let connection = simulation.rawClient(.http1)
      connection.send("GET http://app.corp.test/ HTTP/1.1\r\nX-Slow: ")
      for _ in 0..<29 {
        simulation.advance(.seconds(1))
        connection.send("a")
      }

      simulation.advance(past: .seconds(1)) { #expect(connection.text.isEmpty) }
      #expect(connection.text.hasPrefix("HTTP/1.1 408 "))
      #expect(gateway.outcomes == [.requestTimeout])
    }
  }

  @Test func anHTTP2HeadThatNeverEndsClosesItsConnection() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let connection = simulation.rawClient(.h2)
      let emptySettings: [UInt8] = [0, 0, 0, 4, 0, 0, 0, 0, 0]
      let headersWithoutEnd: [UInt8] = [0, 0, 1, 1, 0, 0, 0, 0, 1, 0x82]
      connection.send(Array("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".utf8) + emptySettings + headersWithoutEnd)

      simulation.advance(past: .seconds(30)) { #expect(!connection.isOver) }
      #expect(connection.hasEnded)
      #expect(gateway.counters.cutConnections == ["slow_head": 1])
    }
  }

  @Test(arguments: clientProtocols)
  func aConnectionThatNeverAuthenticatedMayIdleOnlyForTheHeadTimeout(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      let anonymous = simulation.client(httpProtocol, as: .none)
      let known = simulation.client(httpProtocol, as: .token("bob"))
      #expect(anonymous.get("http://unlisted.test/").status == 407)
      #expect(known.get("http://unlisted.test/").status == 403)

      simulation.advance(past: .seconds(30)) { #expect(anonymous.isOpen) }
      #expect(!anonymous.isOpen)
      #expect(known.isOpen)
    }
  }

  @Test(arguments: clientProtocols)
  func theKeepAliveTimeoutCountsFromTheLastRequest(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("timeouts: {keep_alive: 100s}")
      simulation.server(.http1).answerEveryRequest()
      let client = simulation.client(httpProtocol)
      simulation.advance(.seconds(90))
      #expect(client.get().status == 200)

      simulation.advance(past: .seconds(100)) { #expect(client.isOpen) }
      #expect(!client.isOpen)
      #expect(gateway.openConnections == 0)
    }
  }

  @Test func aResponseInTheLastMillisecondWins() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      let request = simulation.client().get()

      simulation.advance(.milliseconds(59_999))
      server.requests[0].respond()
      simulation.advance(.seconds(5))
      #expect(request.text == "ok")
      #expect(gateway.outcomes == [.ok])
    }
  }

  @Test(arguments: SimulatedServer.Kind.http)
  func aResponseAfterTheTimeoutReachesNoLaterRequest(from kind: SimulatedServer.Kind) throws {
    try simulate { simulation in
      _ = try simulation.startGateway(kind.servers)
      let server = simulation.server(kind)
      let client = simulation.client()
      let first = client.get(kind.url)
      // The server does not learn that the gateway has given up.
      simulation.advance(.seconds(60))
      server.connections[0].wire.dropsPackets = true
      simulation.advance(.milliseconds(10))
      server.connections[0].wire.dropsPackets = false

      let second = client.get(kind.url)
      server.requests[0].respond(body: Array("late".utf8))
      #expect(first.refusal == "http_response_timeout")
      #expect(second.status == nil)
    }
  }

  @Test func aReloadChangesTheTimeoutOfTheNextRequest() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1)
      let client = simulation.client()
      try gateway.reload("timeouts: {response: 2s}")
      let request = client.get()

      simulation.advance(past: .seconds(2)) { #expect(request.status == nil) }
      #expect(request.status == 504)
    }
  }
}
