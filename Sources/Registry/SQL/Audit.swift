import SallyportPolicy

extension Registry {
  /// Returns audit entries, newest first. Letter case makes no difference, and a user is also the subject of what was
  /// done to their devices, keys and tunnels. A device is also the subject of the activations that it vouched for.
  package func audit(before number: Int?, actor: String?, subject: String?, limit: Int) throws(RegistryError)
    -> [AuditEntry]
  {
    let actor = actor.map(CaselessName.init)
    let subject = subject.map(CaselessName.init)
    var found: [AuditEntry] = []
    var end = number ?? .max
    while found.count < limit {
      let candidates = try auditCandidates(before: end, actor: actor, subject: subject, limit: limit)
      found += candidates.filter { actor?.matches($0.actor) != false && subject.map($0.concerns) != false }
      guard candidates.count == limit, let last = candidates.last else { break }
      end = last.number
    }
    return Array(found.prefix(limit))
  }

  /// Returns the entries that SQL finds may match, which the caller then checks exactly.
  private func auditCandidates(before number: Int, actor: CaselessName?, subject: CaselessName?, limit: Int)
    throws(RegistryError) -> [AuditEntry]
  {
    try database.query(
      """
      SELECT number, time, actor, action, subject, detail FROM audit
      WHERE number < ?1 AND (?2 IS NULL OR lower(actor) LIKE ?2 ESCAPE '!')
      AND (?3 IS NULL OR lower(subject) LIKE ?3 ESCAPE '!' OR lower(detail) LIKE ('of ' || ?3) ESCAPE '!'
        OR lower(detail) LIKE ('for ' || ?3 || '%') ESCAPE '!' OR lower(detail) LIKE (?3 || ' to %') ESCAPE '!'
        OR (action = 'device.activate' AND detail LIKE ('%, vouched for by ' || ?3 || ', from %') ESCAPE '!'))
      ORDER BY number DESC LIMIT ?4
      """,
      [
        SQLParameter(number), SQLParameter(actor?.likePattern), SQLParameter(subject?.likePattern), SQLParameter(limit),
      ],
      read: AuditEntry.init(row:))
  }
}

extension AuditEntry {
  init(row: any ResultRow) {
    self.init(
      number: row.integer(0), time: row.integer(1), actor: row.text(2), action: row.text(3),
      subject: row.optionalText(4), detail: row.optionalText(5))
  }

  /// Whether the entry is about this name. An entry about a device, key or tunnel names the user in its `detail`, which
  /// outlasts the key's own row.
  fileprivate func concerns(_ name: CaselessName) -> Bool {
    guard !name.matches(subject) else { return true }
    let user = name.text.lowercased()
    let text = detail?.lowercased() ?? ""
    return switch action {
    case "access-key.new": text.hasPrefix("for \(user) in [")
    case "access-key.revoke": text == "for \(user)"
    case "user.rename": text == "of \(user)"
    case "tunnel.close": text.hasPrefix("\(user) to ")
    case "device.activate" where text.contains(", vouched for by \(user), from "): true
    default: action.hasPrefix("device.") && (text == "of \(user)" || text.hasPrefix("for \(user) with "))
    }
  }
}

extension RegistryTransaction {
  package func audit(_ action: String, by actor: String, subject: String? = nil, detail: String? = nil)
    throws(RegistryError)
  {
    try database.execute(
      "INSERT INTO audit (time, actor, action, subject, detail) VALUES (?, ?, ?, ?, ?)", SQLParameter(time),
      SQLParameter(actor),
      SQLParameter(action), SQLParameter(subject), SQLParameter(detail))
  }
}
