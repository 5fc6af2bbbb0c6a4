import SallyportMetrics
import SallyportProxy
import SallyportTransport
import SallyportWire
import Testing

/// While no name server answers, a name's last addresses serve for `dns.stale`.
@Suite struct StaleAnswerTests {
  private let url = "http://wiki.corp.test/"

  /// Has the first worker look the name up, lets its TTL pass, and silences the name server.
  private func startOutage(in simulation: Simulation, stale: String = "1h") throws -> SimulatedGateway {
    let gateway = try simulation.startGateway("dns: {servers: [10.0.0.53], stale: \(stale)}", workers: 2)
    simulation.server(.http1, at: "10.1.0.2").answerEveryRequest()
    simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.2")]
    simulation.client().get(url)
    simulation.advance(.seconds(61))
    simulation.dns.silentServers = [ip("10.0.0.53")]
    return gateway
  }

  private func get(on client: SimulatedClient, in simulation: Simulation) -> ClientExchange {
    let request = client.get(url)
    simulation.advance(.seconds(6))
    return request
  }

  @Test func everyWorkerUsesTheLastAnswerAndOnlyTheFirstRequestWaits() throws {
    try simulate { simulation in
      let gateway = try startOutage(in: simulation)
      let client = simulation.client()

      let first = client.get(url)
      simulation.advance(past: .seconds(5)) { #expect(first.status == nil) }
      #expect(first.status == 200)
      for _ in 0..<10 {
        #expect(client.get(url).status == 200)
        simulation.advance(.seconds(10))
      }
      #expect(gateway.shared.lastDNSAnswers.useCount == 11)
    }
  }

  @Test(arguments: ["0s", "30s"])
  func theLastAnswerServesNoLongerThanItMay(stale: String) throws {
    try simulate { simulation in
      _ = try startOutage(in: simulation, stale: stale)
      let client = simulation.client()

      #expect(get(on: client, in: simulation).status == (stale == "0s" ? 504 : 200))
      simulation.advance(.seconds(24))
      #expect(get(on: client, in: simulation).refusal == "dns_timeout")
    }
  }

  @Test func theLastAnswerIsCheckedAgainstTheRules() throws {
    try simulate { simulation in
      let gateway = try startOutage(in: simulation)
      try gateway.reload("deny: [10.1.0.2]")

      #expect(get(on: simulation.client(), in: simulation).refusal == "address_prohibited")
    }
  }

  @Test func aNameThatWasFoundMissingHasNoLastAnswer() throws {
    try simulate { simulation in
      _ = try startOutage(in: simulation)
      let client = simulation.client()
      simulation.dns.silentServers = []
      simulation.dns.records = [:]
      #expect(get(on: client, in: simulation).refusal == "dns_error")

      simulation.dns.silentServers = [ip("10.0.0.53")]
      #expect(get(on: simulation.client(), in: simulation).refusal == "dns_timeout")
    }
  }

  @Test func aNewAddressIsUsedSoonAfterTheNameServerIsBack() throws {
    try simulate { simulation in
      _ = try startOutage(in: simulation)
      let moved = simulation.server(.http1, at: "10.1.0.3").answerEveryRequest()
      let client = simulation.client()
      _ = get(on: client, in: simulation)

      simulation.dns.silentServers = []
      simulation.dns.records["wiki.corp.test"] = [ip("10.1.0.3")]
      simulation.advance(.seconds(2))
      client.get(url)
      client.get(url)
      #expect(moved.requests.count == 1)
    }
  }
}
