extension Registry {
  /// Newest first.
  package func audit(before number: Int?, actor: String?, subject: String?, limit: Int) throws(RegistryError)
    -> [AuditEntry]
  {
    try database.query(
      """
      SELECT number, time, actor, action, subject, detail FROM audit
      WHERE number < ?1 AND (?2 IS NULL OR actor = ?2) AND (?3 IS NULL OR subject = ?3) ORDER BY number DESC LIMIT ?4
      """, [Value(number ?? .max), Value(actor), Value(subject), Value(limit)]
    ) { row in
      AuditEntry(
        number: row.integer(0), time: row.integer(1), actor: row.text(2), action: row.text(3),
        subject: row.optionalText(4),
        detail: row.optionalText(5))
    }
  }
}

extension Change {
  package func audit(_ action: String, by actor: String, subject: String? = nil, detail: String? = nil)
    throws(RegistryError)
  {
    try database.execute(
      "INSERT INTO audit (time, actor, action, subject, detail) VALUES (?, ?, ?, ?, ?)", Value(time), Value(actor),
      Value(action), Value(subject), Value(detail))
  }
}
