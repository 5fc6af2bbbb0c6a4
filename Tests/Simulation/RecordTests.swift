import SallyportMetrics
import SallyportWire
import Testing

/// Each date of a record is taken where its event happens.
@Suite struct RecordTests {
  @Test func aRequestsDatesFollowItsStages() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.https, at: "10.1.0.2")
      simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.2")]
      simulation.dns.delay = .milliseconds(7)
      let client = simulation.client(.http1)
      simulation.network.conditions.latency = 10...10
      let start = simulation.now

      let upload = client.begin("POST", "https://wiki.corp.test/")
      simulation.advance(.milliseconds(100))
      upload.finish()
      simulation.advance(.milliseconds(100))
      server.requests[0].beginResponse()
      simulation.advance(.milliseconds(100))
      server.requests[0].endResponse()
      simulation.advance(.milliseconds(100))

      let attempt = try #require(gateway.attempts.first)
      let dial = attempt.connectionDates
      let dates = [
        attempt.fetchStartDate, attempt.domainLookupStartDate, attempt.domainLookupEndDate, dial.connectStartDate,
        dial.secureConnectionStartDate, dial.secureConnectionEndDate, dial.connectEndDate, attempt.requestStartDate,
        attempt.requestEndDate, attempt.responseStartDate, attempt.responseEndDate,
      ]
      // TCP, TLS 1.3 and the server's SETTINGS each take a round trip of 20 ms.
      let milliseconds = dates.map { $0.map { ($0 - start).nanoseconds / 1_000_000 } }
      #expect(milliseconds == [0, 0, 7, 7, 27, 47, 47, 67, 100, 210, 310])
      #expect(attempt.domainResolutionProtocol == .udp)
    }
  }

  @Test func aReusedConnectionHasNoDatesOfALookupOrADial() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1).answerEveryRequest()
      let client = simulation.client()

      // The second request finds the pool through the connector, and the third through the destination's cache.
      for _ in 0..<3 { client.get() }
      let attempts = gateway.records.flatMap(\.transactionMetrics)
      #expect(attempts.map { $0.domainLookupStartDate != nil } == [true, false, false])
      #expect(attempts.map { $0.connectionDates.connectStartDate != nil } == [true, false, false])
      #expect(attempts.allSatisfy { $0.connection?.remote == address("10.1.0.1") })
    }
  }

  @Test func aTunnelsDatesDescribeItsFirstRoundTrip() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.tunnelServer()
      let start = simulation.now
      let tunnel = simulation.client().tunnel()
      for sender in [tunnel, server.streams[0], tunnel, server.streams[0]] {
        simulation.advance(.seconds(1))
        sender.send("four")
      }
      tunnel.close()

      let attempt = try #require(gateway.attempts.first)
      let dates = [
        attempt.requestStartDate, attempt.requestEndDate, attempt.responseStartDate, attempt.responseEndDate,
      ]
      #expect(dates == [0, 1, 2, 4].map { start + .seconds($0) })
      #expect([attempt.counts.requestBodyBytesSent, attempt.counts.responseBodyBytesReceived] == [8, 8])
    }
  }

  @Test func settingTheWallClockBackChangesNoDuration() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      simulation.client().get()

      simulation.advance(.seconds(2))
      simulation.network.clock.setWallClock(unixTime: SimulatedNetwork.startTime - 3600)
      server.requests[0].respond()
      #expect(gateway.records.map { $0.end - $0.start } == [.seconds(2)])
    }
  }

  @Test func aRecordReachesTheLogWithinFiftyMilliseconds() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.client().get("http://unlisted.test/")

      simulation.advance(past: .milliseconds(50)) { #expect(gateway.transactionLog.lines.isEmpty) }
      #expect(gateway.transactionLog.lines.map { $0.contains(#""outcome":"not_allowed""#) } == [true])
    }
  }
}
