package import SallyportMetrics

/// Which incidents are wanted. One must match all that is given.
package struct IncidentFilter: Sendable {
  package var user: UserFilter?
  package var server: ServerFilter?
  package var kind: Incident.Kind?
  /// The start of an id, in lower case.
  package var reference: String?

  package init() {}
}

extension Registry {
  /// The most incidents that are kept of one user. All who are not known count as one, with ten times as many.
  private static let incidentsPerUser = 200
  /// The most that are kept of one user with one host and outcome, so that an app which retries pushes out no others.
  private static let repeatedIncidents = 20

  /// Saves incidents, and removes the oldest of each user who then has too many.
  func save(_ incidents: [Incident]) throws(RegistryError) {
    try database.insert(
      "INSERT INTO incidents (id, time, kind, user_name, user_key, user_id, host, port, outcome, wait, record) VALUES ?...",
      rows: incidents.map { incident in
        let user = incident.user ?? ""
        let texts = [
          incident.kind.rawValue, user, user.historyKey, incident.userID, incident.server?.host ?? "",
          incident.server?.port ?? "",
          incident.outcome,
        ]
        return [SQLParameter(incident.id), SQLParameter(incident.time)] + texts.map(SQLParameter.init)
          + [SQLParameter(incident.wait), SQLParameter(incident.record)]
      })
    try removeIncidents(try incidentsInExcess(of: incidents.map { $0.user?.historyKey ?? "" }))
  }

  func removeIncidents(_ numbers: [Int]) throws(RegistryError) {
    try database.insert("DELETE FROM incidents WHERE number IN (?...)", rows: numbers.map { [SQLParameter($0)] })
  }

  private func incidentsInExcess(of userKeys: [String]) throws(RegistryError) -> [Int] {
    let rows = try database.query(
      "SELECT number, user_key, host, outcome FROM incidents WHERE user_key IN (?...) ORDER BY time DESC, number DESC",
      keys: userKeys
    ) { (number: $0.integer(0), user: $0.text(1), kind: [$0.text(1), $0.text(2), $0.text(3)]) }
    var keptByUser: [String: Int] = [:]
    var keptByKind: [[String]: Int] = [:]
    var excess: [Int] = []
    for row in rows {
      let factor = row.user.isEmpty ? 10 : 1
      if keptByUser[row.user, default: 0] < factor * Self.incidentsPerUser,
        keptByKind[row.kind, default: 0] < factor * Self.repeatedIncidents
      {
        keptByUser[row.user, default: 0] += 1
        keptByKind[row.kind, default: 0] += 1
      } else {
        excess.append(row.number)
      }
    }
    return excess
  }
}

extension HistoryReader {
  /// Returns the latest incidents, newest first.
  package func incidents(matching filter: IncidentFilter, limit: Int) throws(RegistryError) -> [Incident] {
    var conditions = SQLConditions()
    if let user = filter.user { conditions.add("(user_key = ? OR user_id = ?)", user.key, user.id) }
    if let server = filter.server { conditions.add(server) }
    if let kind = filter.kind {
      // Comparing an expression keeps the planner to the user's indexes, which are the narrower ones.
      conditions.add(filter.user == nil ? "kind = ?" : "kind || '' = ?", SQLParameter(kind.rawValue))
    }
    if let reference = filter.reference {
      conditions.add("id >= ? AND id < ?", SQLParameter(reference), SQLParameter(reference + "g"))
    }
    return try database.query(
      """
      SELECT id, time, kind, user_name, host, port, outcome, wait, record FROM incidents WHERE \(conditions.sql)
      ORDER BY time DESC, number DESC LIMIT ?
      """, conditions.values + [SQLParameter(limit)]
    ) { row in
      Incident(
        id: row.text(0), time: row.integer(1), kind: Incident.Kind(rawValue: row.text(2)) ?? .failed,
        user: row.text(3).isEmpty ? nil : row.text(3),
        server: row.text(4).isEmpty ? nil : HistoryServer(host: row.text(4), port: row.text(5)), outcome: row.text(6),
        wait: row.optionalInteger(7), record: row.text(8))
    }
  }
}
