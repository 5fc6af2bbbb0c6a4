import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportTransport
import SallyportWire

/// `GET /api/v1/transactions`: the records that ended last, newest first.
enum RecentTransactions {
  static func serve(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let kept = gateway.workers.all[0].recorder.recentLimit
    let filter = try TaskFilter(request)
    let limit = try min(kept, request.number("limit") ?? kept)
    // The monotonic clock is the machine's, so a cursor outlasts an upgrade. All that ended by now is in the rings.
    let after = Instant(nanoseconds: try request.number("after") ?? 0)
    let cursor = Instant.now
    gateway.workers.query {
      $0.recorder.recent
    } completion: { rings in
      let matches = rings.joined().filter { after < $0.task.end && $0.task.end <= cursor && filter.matches($0.task) }
      let isComplete =
        matches.count <= limit
        && rings.allSatisfy { ring in ring.count < kept || ring.contains { $0.task.end <= after } }
      var encoder = RecordEncoder(nameOfCipherSuite: \.name)
      var json = ByteQueue(pool: gateway.loop.blocks)
      json.append(text: #"{"cursor":"\#(cursor.nanoseconds)","isComplete":\#(isComplete),"transactions":["#)
      for (index, record) in matches.sorted(by: { $0.task.end > $1.task.end }).prefix(limit).enumerated() {
        if index > 0 { json.append(",") }
        encoder.encode(record.task, into: &json)
      }
      json.append("]}\n")
      request.respond(type: "application/json", body: json.bytes)
    }
  }
}
