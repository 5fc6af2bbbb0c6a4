import SallyportMetrics
import SallyportWire
import TestSupport
import Testing

@testable import SallyportProxy

/// What workers hand over for the registry's history, and when.
@Suite struct HistoryTests {
  private func take(from gateway: SimulatedGateway) -> (sums: [String: Usage], incidents: [String]) {
    let (sums, incidents) = gateway.shared.history.takeAll()
    var byName: [String: Usage] = [:]
    for (key, usage) in sums {
      byName["\(key.user) \(key.server) \(key.outcome.rawValue)", default: Usage()].add(usage.usage)
    }
    return (byName, incidents.map { "\($0.kind) \($0.user ?? "nobody") \($0.outcome)" })
  }

  private func takeNow(from gateway: SimulatedGateway) -> (sums: [String: Usage], incidents: [String]) {
    gateway.onEachWorker { $0.handOverHistory() }
    return take(from: gateway)
  }

  @Test(arguments: clientProtocols) func aTunnelCountsWhileItIsOpenAndOnlyOnce(over httpProtocol: HTTPProtocol) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway("timeouts: {idle: 60s}")
      simulation.tunnelServer()
      let tunnel = simulation.client(httpProtocol).tunnel()
      tunnel.send("SSH-2.0-a\r\n")

      simulation.advance(.milliseconds(3400))
      let opened = try #require(take(from: gateway).sums["alice app.corp.test:22 ok"])
      #expect((opened.count, opened.requests, opened.bytesSent) == (1, 0, 11))

      simulation.advance(.seconds(10))
      #expect(take(from: gateway).sums.isEmpty)

      tunnel.send("more")
      simulation.advance(.seconds(70))
      #expect(gateway.outcomes == [.idleTimeout])
      let rest = take(from: gateway).sums
      #expect(rest.mapValues { [$0.count, $0.bytesSent] } == ["alice app.corp.test:22 ok": [0, 4]])
    }
  }

  @Test func aWaitLeavesOutTheUploadAndTheDownload() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      let client = simulation.client()

      for (index, wait) in [200, 1500].enumerated() {
        let upload = client.begin("POST", "http://app.corp.test/")
        simulation.advance(.seconds(2))
        upload.finish()
        simulation.advance(.milliseconds(wait))
        server.requests[index].beginResponse()
        simulation.advance(.seconds(5))
        server.requests[index].endResponse()
      }

      let (sums, incidents) = takeNow(from: gateway)
      let usage = try #require(sums["alice app.corp.test:80 ok"])
      #expect((usage.count, usage.requests, usage.slow, usage.requestWait) == (2, 2, 1, 1_700_000))
      #expect(incidents == ["slow alice ok"])
    }
  }

  @Test func aResponseThatBreaksOffHasReachedItsServerAndOneThatNeverComesHasNot() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let server = simulation.server(.http1)
      let client = simulation.client()

      client.get()
      server.requests[0].beginResponse(length: 10)
      server.connections[0].reset()
      server.stopListening()
      client.get()

      let (sums, incidents) = takeNow(from: gateway)
      #expect(
        sums.mapValues { [$0.count, $0.brokenOff] } == [
          "alice app.corp.test:80 ok": [1, 1], "alice app.corp.test:80 connection_refused": [1, 0],
        ])
      #expect(incidents == ["failed alice http_response_incomplete", "failed alice connection_refused"])
    }
  }

  @Test func aClientCannotHideItsRequestsByCallingThemProbes() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.tunnelServer()
      simulation.client().tunnel(headers: ["sallyport-probe": "?1"]).close()

      #expect(gateway.records.map(\.isProbe) == [true])
      #expect(takeNow(from: gateway).sums.mapValues(\.count) == ["alice app.corp.test:22 ok": 1])
    }
  }

  @Test func nothingIsKeptWhileTheHistoryIsOff() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1).answerEveryRequest()
      let client = simulation.client()

      client.get()
      try gateway.reload("history: off")
      client.get()
      client.get("http://elsewhere.test/")

      #expect(takeNow(from: gateway).sums.mapValues(\.count) == ["alice app.corp.test:80 ok": 1])
    }
  }

  @Test func unsavedSumsAreBoundedAndOneUsersNamesCostOthersNothing() {
    let unsaved = UnsavedHistory(sumLimit: 10000)
    var one = Usage()
    one.count = 1
    func add(_ user: String, _ host: String, rule: String? = nil) {
      let server = HistoryServer(host: host, port: "443")
      let key = HistoryKey(day: 0, user: user, device: nil, app: nil, server: server, rule: rule, outcome: .notAllowed)
      unsaved.add([(key, DatedUsage(one, at: 0))], incidents: [])
    }

    for number in 0..<12000 { add("eve", "n\(number).test") }
    add("eve", "payroll", rule: "payroll")
    add("bob", "other")
    #expect((unsaved.sumCount, unsaved.droppedTasks) == (UnsavedHistory.namesPerUser + 3, 0))

    for number in 0..<9000 { add("user\(number)", "other") }
    #expect(unsaved.sumCount == 10000)
    #expect(unsaved.takeAll().sums.map(\.usage.usage.count).reduce(unsaved.droppedTasks, +) == 21002)
  }
}
