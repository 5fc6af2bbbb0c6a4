import SallyportDeviceProtocol
import SallyportRegistry

/// `GET /api/v1/audit`: who did what, newest first.
enum AuditAPI {
  private struct Entry: Encodable, Sendable {
    let id: String
    let time: Timestamp
    let actor: String
    let action: String
    let subject: String?
    let detail: String?

    init(_ entry: AuditEntry) {
      id = "\(entry.number)"
      time = Timestamp(unixTime: entry.time)
      actor = entry.actor
      action = entry.action
      subject = entry.subject
      detail = entry.detail
    }
  }

  static func list(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let page = try call.pageRequest()
    let last = try call.number("after")
    let actor = call.parameter("actor")
    let subject = call.parameter("subject")
    try gateway.registryWriter().read(answering: call) { registry in
      let entries = try registry.audit(before: last, actor: actor, subject: subject, limit: page.limit)
      return Page("entries", entries.map(Entry.init), for: page, id: \.id)
    }
  }
}
