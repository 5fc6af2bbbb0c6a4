import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportProxy
import SallyportRegistry

/// `GET /api/v1/incidents`: the latest tasks of all nodes that were refused, failed or were slow, newest first.
enum IncidentAPI {
  /// An incident without its record, which is JSON already.
  private struct Summary: Encodable {
    let id: String
    let time: Timestamp
    let kind: String
    let user: String?
    let server: String?
    let outcome: String
    let wait: Double?

    init(of incident: Incident) {
      id = incident.id
      time = Timestamp(unixTime: incident.time)
      kind = incident.kind.rawValue
      user = incident.user
      server = incident.server?.description
      outcome = incident.outcome
      wait = incident.wait.map { Double($0) / 1e6 }
    }
  }

  static func list(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    var filter = IncidentFilter()
    filter.user = request.userFilter(in: gateway)
    filter.server = try request.serverFilter(under: gateway.snapshot.configuration.accessList)
    filter.kind = try request.parameter("kind", "refused, failed or slow", parse: Incident.Kind.init)
    filter.reference = try request.parameter("reference", "4 to 16 hexadecimal digits") { text in
      (4...16).contains(text.utf8.count) && text.allSatisfy { $0.isASCII && $0.isHexDigit } ? text.lowercased() : nil
    }
    let limit = try request.pageRequest().limit
    try gateway.readHistory(respondingTo: request) { [filter] reader in
      let entries = try reader.incidents(matching: filter, limit: limit).map { incident in
        Summary(of: incident).json.dropLast() + Array(#","record":\#(incident.record)}"#.utf8)
      }
      return Array(#"{"incidents":["#.utf8) + entries.joined(separator: ",".utf8) + Array("]}".utf8)
    }
  }
}
