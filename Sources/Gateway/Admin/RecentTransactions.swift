import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// `GET /api/v1/transactions`: the records that ended last, newest first.
enum RecentTransactions {
  static func serve(_ call: AdminCall, from gateway: Gateway) {
    let kept = gateway.deployment.configuration.limits.recentTransactions
    guard let limit = call.parameter("limit").map({ Int($0) }) ?? kept, limit >= 0 else {
      return call.answer(400, "The limit must be a whole number.")
    }
    gateway.ask { worker, reply in
      reply(worker.recorder.recent)
    } completion: { (rings: [[Record]]) in
      var encoder = RecordEncoder(nameOfCipherSuite: \.name)
      var json = ByteQueue(pool: gateway.loop.blocks)
      json.append(#"{"transactions":["#)
      for (index, record) in rings.joined().sorted(by: { $0.task.end > $1.task.end }).prefix(min(limit, kept))
        .enumerated()
      {
        if index > 0 { json.append(",") }
        encoder.encode(record.task, into: &json)
      }
      json.append("]}\n")
      call.answer(type: "application/json", body: json.bytes)
    }
  }
}
