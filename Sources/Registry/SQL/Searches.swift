package import SallyportPolicy

// Searches for a part of a text, which no index can answer. Each reads one table at most once, and stops at its limit.

extension Registry {
  /// The most audit entries that one search reads. The log grows without bound, and other jobs wait meanwhile.
  package static let auditSearchSpan = 100_000
  /// The shortest start of a device's id that finds it. A shorter word would find devices by chance.
  private static let shortestID = 4

  /// Returns users whose names have all the words. Those whose names begin with the first word come first.
  package func searchUsers(for text: SearchText, limit: Int) throws(RegistryError) -> [RegisteredUser] {
    let (condition, values) = text.condition(on: "name_key", isLowerCase: true)
    var ids: [String] = []
    for range in [(text.words[0], Self.end(ofPrefix: text.words[0])), ("", Self.end(ofPrefix: ""))]
    where ids.count < limit {
      let found = try database.query(
        """
        SELECT id FROM accounts WHERE name_key >= ? AND name_key < ? AND \(condition) AND is_deleted = 0
        ORDER BY name_key, name LIMIT ?
        """, [SQLParameter(range.0), SQLParameter(range.1)] + values + [SQLParameter(limit)]
      ) { $0.text(0) }
      ids += found.filter { !ids.contains($0) }
    }
    let users = try users(ids: ids).byID
    return ids.prefix(limit).compactMap { users[$0] }
  }

  /// Returns devices whose ids begin with the one word, and then those that have all the words in their own name and
  /// their user's.
  package func searchDevices(for text: SearchText, limit: Int) throws(RegistryError) -> [RegisteredDevice] {
    var ids: [String] = []
    if text.words.count == 1, text.words[0].count >= Self.shortestID {
      let range = [SQLParameter(text.words[0]), SQLParameter(Self.end(ofPrefix: text.words[0])), SQLParameter(limit)]
      ids = try database.query("SELECT id FROM devices WHERE id >= ? AND id < ? ORDER BY id LIMIT ?", range) {
        $0.text(0)
      }
    }
    let (condition, values) = text.condition(on: "user_name || ' ' || coalesce(name, '')")
    ids += try database.query("SELECT id FROM devices WHERE \(condition) LIMIT ?", values + [SQLParameter(limit)]) {
      $0.text(0)
    }
    return try ids.distinctInSQL.prefix(limit).map(device).compactMap(\.self)
  }

  /// Returns the audit entries that have all the words, newest first, among the `auditSearchSpan` before an entry.
  /// `next` is the number before which the search goes on, or nil if it has reached the log's start.
  package func searchAudit(for text: SearchText, before number: Int?, limit: Int) throws(RegistryError)
    -> (entries: [AuditEntry], next: Int?)
  {
    let end = min(number ?? .max, try database.number("SELECT max(number) FROM audit") + 1)
    let start = end - Self.auditSearchSpan
    let (condition, values) = text.condition(
      on: "actor || ' ' || action || ' ' || coalesce(subject, '') || ' ' || coalesce(detail, '')")
    let entries = try database.query(
      """
      SELECT number, time, actor, action, subject, detail FROM audit
      WHERE number >= ? AND number < ? AND \(condition) ORDER BY number DESC LIMIT ?
      """, [SQLParameter(start), SQLParameter(end)] + values + [SQLParameter(limit)]
    ) { row in
      AuditEntry(
        number: row.integer(0), time: row.integer(1), actor: row.text(2), action: row.text(3),
        subject: row.optionalText(4), detail: row.optionalText(5))
    }
    if entries.count == limit { return (entries, entries.last?.number) }
    return (entries, try start > database.number("SELECT min(number) FROM audit") && start > 0 ? start : nil)
  }

  /// Returns a text that sorts after every name with this prefix.
  private static func end(ofPrefix prefix: String) -> String {
    prefix + "\u{10FFFF}"
  }
}
