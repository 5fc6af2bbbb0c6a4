package import SallyportCrypto

extension Registry {
  /// Returns all signing keys, oldest first. Decoding a key costs more than the rest of a change, so each is decoded
  /// once.
  func signingKeys() throws(RegistryError) -> [DatedSigningKey] {
    let keys = try database.query("SELECT pem, signs_from FROM signing_keys ORDER BY number") {
      row throws(RegistryError) in
      guard let key = knownSigningKeys[row.text(0)] ?? (try? SigningKey(pem: row.text(0))) else {
        throw .damaged(database.name, "a signing key can't be read")
      }
      return DatedSigningKey(key, signsFrom: row.integer(1))
    }
    knownSigningKeys = Dictionary(keys.map { ($0.key.pem, $0.key) }) { first, _ in first }
    return keys
  }
}

extension RegistryTransaction {
  /// Returns the time at which the newest key starts to sign, if there is one.
  package func lastRotation() throws(RegistryError) -> Int? {
    try database.query("SELECT signs_from FROM signing_keys ORDER BY number DESC LIMIT 1") { $0.integer(0) }.first
  }

  package func removeSigningKeys() throws(RegistryError) {
    journal?.recordSigningKeysRetire(at: 0)
    try database.execute("DELETE FROM signing_keys")
  }

  /// Adds a key. It drops the keys that have not signed yet, and those that stopped more than `overlap` ago. The
  /// oldest key signs whatever its date, which a clock that was ahead may have put in the future.
  package func add(_ key: SigningKey, signingFrom start: Int, overlap: Int) throws(RegistryError) {
    journal?.recordSigningKeysRetire(at: start)
    try database.execute(
      """
      DELETE FROM signing_keys
      WHERE (signs_from > ?1 AND number > (SELECT min(number) FROM signing_keys))
      OR number < (SELECT max(number) FROM signing_keys WHERE signs_from <= ?1 - ?2)
      """, SQLParameter(time), SQLParameter(overlap))
    try database.execute(
      "INSERT INTO signing_keys (pem, signs_from) VALUES (?, ?)", SQLParameter(key.pem), SQLParameter(start))
  }
}
