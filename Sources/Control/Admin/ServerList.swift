import SallyportDeviceProtocol
import SallyportMetrics
import SallyportProxy
import SallyportWire

/// `GET /api/v1/servers`: the servers that were recently reached or tried, most recent first.
enum ServerList {
  private struct Entry: Encodable {
    struct Failure: Encodable {
      let time: Timestamp
      let outcome: String
      let cause: String?
    }

    struct TLSVersionUsage: Encodable {
      let version: String
      let count: Int
      let lastSeen: Timestamp
    }

    let server: String
    let rule: String?
    /// Whether the latest attempt got a response.
    let isHealthy: Bool
    let answers: Int
    let failures: Int
    let lastAnswer: Timestamp?
    let lastFailure: Failure?
    let tlsVersions: [TLSVersionUsage]

    init(_ server: Endpoint, _ summary: ServerHistory.Summary) {
      self.server = server.description
      rule = summary.rule
      answers = summary.responses
      failures = summary.failures
      isHealthy = summary.lastFailure.map { $0.at < summary.lastUse } ?? true
      lastAnswer = summary.lastResponse.map(Timestamp.init)
      lastFailure = summary.lastFailure.map {
        Failure(time: Timestamp($0.at), outcome: $0.termination.outcome.rawValue, cause: $0.termination.cause)
      }
      tlsVersions = TLSVersion.allCases.compactMap { version in
        let (count, lastSeen) = summary.versions[version.rank]
        return count == 0
          ? nil : TLSVersionUsage(version: version.description, count: count, lastSeen: Timestamp(lastSeen))
      }
    }
  }

  private struct List: Encodable {
    let servers: [Entry]
    let membersSetAside: [String]
  }

  static func serve(_ request: LocalRequest, from gateway: any RunningGateway) {
    gateway.workers.query {
      ($0.upstreams.histories.summaries, $0.upstreams.memberHealth.membersSetAside)
    } completion: { parts in
      var summaries: [Endpoint: ServerHistory.Summary] = [:]
      for (server, summary) in parts.flatMap(\.0) { summaries[server, default: ServerHistory.Summary()].add(summary) }
      let entries = summaries.sorted { $0.value.lastUse > $1.value.lastUse }.map(Entry.init)
      request.respond(
        json: List(servers: entries, membersSetAside: Set(parts.flatMap(\.1)).map(\.description).sorted()))
    }
  }
}
