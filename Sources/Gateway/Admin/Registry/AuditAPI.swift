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
      (id, time, actor, action) = ("\(entry.number)", Timestamp(unixTime: entry.time), entry.actor, entry.action)
      (subject, detail) = (entry.subject, entry.detail)
    }
  }

  static func list(_ call: Call, from gateway: Gateway) throws(CallError) {
    let (page, last, actor, subject) = try (
      call.pageRequest(), call.number("after"), call.parameter("actor"), call.parameter("subject")
    )
    try gateway.registrar().read(answering: call) { registry in
      let entries = try registry.audit(before: last, actor: actor, subject: subject, limit: page.limit)
      return Page("entries", entries.map(Entry.init), for: page, id: \.id)
    }
  }
}
