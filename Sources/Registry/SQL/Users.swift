package import SallyportPolicy

// A user has a row only once they have been disabled. A row that is disabled blocks its name in any letter case.

private func checksum(_ name: String, isDisabled: Bool) -> String {
  [name, isDisabled ? "1" : "0"].checksum
}

extension Registry {
  package func disabledUsers(page: PageRequest) throws(RegistryError) -> [String] {
    try database.query(
      "SELECT name FROM users WHERE name > ? AND is_disabled = 1 ORDER BY name LIMIT ?",
      [SQLParameter(page.after ?? ""), SQLParameter(page.limit)]
    ) { $0.text(0) }
  }

  func users(writtenAfter revision: Int?) throws(RegistryError) -> [(name: String, isDisabled: Bool)] {
    try database.query(
      "SELECT name, is_disabled, checksum FROM users WHERE revision > ?", [SQLParameter(revision ?? .min)]
    ) {
      row throws(RegistryError) in
      let name = row.text(0)
      let isDisabled = row.integer(1) != 0
      guard checksum(name, isDisabled: isDisabled) == row.text(2) else {
        throw .damaged(database.name, "a user's row fails its checksum")
      }
      return (name, isDisabled)
    }
  }
}

extension RegistryTransaction {
  package func isDisabled(_ user: String) throws(RegistryError) -> Bool {
    let name = CaselessName(user)
    return try database.query(
      "SELECT name FROM users WHERE is_disabled = 1 AND lower(name) LIKE ? ESCAPE '!'", [SQLParameter(name.likePattern)]
    ) { $0.text(0) }.contains(where: name.matches)
  }

  package func disabledUsers() throws(RegistryError) -> Set<CaselessName> {
    Set(try database.query("SELECT name FROM users WHERE is_disabled = 1") { CaselessName($0.text(0)) })
  }

  /// Disables or enables a user. It writes a row for each variant of the name, since a node of an earlier release in
  /// the same cluster knows only exact names.
  package func setDisabled(_ isDisabled: Bool, caseVariants spellings: [String]) throws(RegistryError) {
    guard let name = spellings.first.map(CaselessName.init) else { return }
    for variant in try database.caseVariants(of: name, in: "users", column: "name") + spellings {
      try setDisabled(isDisabled, user: variant)
    }
  }

  private func setDisabled(_ isDisabled: Bool, user: String) throws(RegistryError) {
    try database.execute(
      """
      INSERT INTO users VALUES (?1, ?2, ?3, ?4)
      ON CONFLICT (name) DO UPDATE SET is_disabled = ?2, checksum = ?3, revision = ?4
      """, SQLParameter(user), SQLParameter(isDisabled), SQLParameter(checksum(user, isDisabled: isDisabled)),
      SQLParameter(revision))
  }
}
