package import SallyportPolicy

/// What a sign-in leaves in the registry: a session, or a code that is traded for something else. A row is found by the
/// hash of a secret that only its holder has. Times are in seconds since 1970.
package struct StoredSession: Sendable {
  package enum Kind: String, Sendable {
    case portal, console
    case deviceCode = "device-code"
    case consoleCode = "console-code"
    /// A visitor's session at one published host, and the code that hands a sign-in over to that host.
    case visit
    case visitCode = "visit-code"
    /// A link from the portal, which is traded for an Apple profile.
    case profileLink = "profile-link"
  }

  package let hash: String
  package let kind: Kind
  package let userID: String
  package let signedIn: Int
  package let expiry: Int
  /// For a code, what it is bound to. For a portal session, when the provider authenticated the user. For a
  /// visit, the host. For a profile's link, the device that it enrols.
  package let detail: String?

  package init(hash: String, kind: Kind, userID: String, signedIn: Int, expiry: Int, detail: String?) {
    self.hash = hash
    self.kind = kind
    self.userID = userID
    self.signedIn = signedIn
    self.expiry = expiry
    self.detail = detail
  }
}

extension RegistryReading {
  /// Returns a session that has not expired, with its user.
  package func session(hash: String, kind: StoredSession.Kind, at now: Int) throws(RegistryError) -> (
    session: StoredSession, user: RegisteredUser
  )? {
    guard let session = try sessions(hashes: [hash], kind: kind, at: now).first, let user = try user(id: session.userID)
    else { return nil }
    return (session, user)
  }

  /// Returns those of the sessions that exist and have not expired.
  package func sessions(hashes: [String], kind: StoredSession.Kind, at now: Int) throws(RegistryError)
    -> [StoredSession]
  {
    try reader.database.query(
      "SELECT hash, user_id, signed_in, expiry, detail FROM sessions WHERE kind = ? AND expiry > ? AND hash IN (?...)",
      [SQLParameter(kind.rawValue), SQLParameter(now)], keys: hashes
    ) { row in
      StoredSession(
        hash: row.text(0), kind: kind, userID: row.text(1), signedIn: row.integer(2), expiry: row.integer(3),
        detail: row.optionalText(4))
    }
  }
}

extension RegistryTransaction {
  /// Adds a session. It removes those that have expired, and the user's oldest if there would be too many.
  package func add(_ session: StoredSession) throws(RegistryError) {
    let user = SQLParameter(session.userID)
    let kind = SQLParameter(session.kind.rawValue)
    try database.execute("DELETE FROM sessions WHERE expiry <= ?", SQLParameter(time))
    let displaced = try database.execute(
      """
      DELETE FROM sessions WHERE user_id = ?1 AND kind = ?2 AND hash NOT IN (
        SELECT hash FROM sessions WHERE user_id = ?1 AND kind = ?2 ORDER BY signed_in DESC LIMIT ?3)
      """, user, kind, SQLParameter(session.kind.limitPerUser - 1))
    if displaced > 0, session.kind == .visit { try announceEndOfVisits(ofUsers: [session.userID]) }
    try database.execute(
      "INSERT INTO sessions (hash, kind, user_id, signed_in, expiry, detail) VALUES (?, ?, ?, ?, ?, ?)",
      SQLParameter(session.hash), kind, user, SQLParameter(session.signedIn), SQLParameter(session.expiry),
      SQLParameter(session.detail))
  }

  package func removeSession(hash: String) throws(RegistryError) {
    try database.execute("DELETE FROM sessions WHERE hash = ?", SQLParameter(hash))
  }

  /// Ends all the sessions of users, and voids their sign-in codes.
  package func endSessions(ofUsers ids: [String]) throws(RegistryError) {
    try endVisits(ofUsers: ids)
    try database.execute("DELETE FROM sessions WHERE user_id IN (?...)", keys: ids)
  }

  /// Ends the sessions that users have at published hosts.
  package func endVisits(ofUsers ids: [String]) throws(RegistryError) {
    let kind = [SQLParameter(StoredSession.Kind.visit.rawValue)]
    let visitors = try database.query(
      "SELECT DISTINCT user_id FROM sessions WHERE kind = ? AND user_id IN (?...)", kind, keys: ids
    ) { $0.text(0) }
    try database.execute("DELETE FROM sessions WHERE kind = ? AND user_id IN (?...)", kind, keys: visitors)
    try announceEndOfVisits(ofUsers: visitors)
  }

  /// Marks the users' rows as written. Every node keeps visits in memory, and reads them again when their user changes.
  private func announceEndOfVisits(ofUsers ids: [String]) throws(RegistryError) {
    try database.execute("UPDATE accounts SET revision = ? WHERE id IN (?...)", [SQLParameter(revision)], keys: ids)
  }
}

extension StoredSession.Kind {
  /// The most rows of this kind that a user has. Each of their browsers has a visit for each published host.
  fileprivate var limitPerUser: Int {
    switch self {
    case .visit: 512
    case .profileLink: 5
    case .portal, .console, .deviceCode, .consoleCode, .visitCode: 64
    }
  }
}
