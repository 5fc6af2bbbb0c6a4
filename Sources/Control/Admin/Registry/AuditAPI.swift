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

  static func list(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let page = try request.pageRequest()
    let after = try request.number("after")
    let actor = request.parameter("actor")
    let subject = request.parameter("subject")
    let search = try request.searchText("search")
    guard search == nil || (actor == nil && subject == nil) else {
      throw LocalRequestError(400, "A search can't be combined with an actor or a subject.")
    }
    try gateway.registryWriter().read(respondingTo: request) { registry in
      if let search {
        let (entries, next) = try registry.searchAudit(for: search, before: after, limit: page.limit)
        return Page("entries", entries.map(Entry.init), next: next.map(String.init))
      }
      let entries = try registry.audit(before: after, actor: actor, subject: subject, limit: page.limit)
      return Page("entries", entries.map(Entry.init), for: page, id: \.id)
    }
  }
}
