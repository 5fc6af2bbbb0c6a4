extension ChannelTransaction {
  /// The first ping is due at once. Only now is the token itself stored, since each ping must name it.
  package func registerPing(_ url: String, for channel: Channel, token: ChannelToken) throws(RegistryError) {
    try database.execute(
      """
      UPDATE channels SET ping_url = ?2, ping_token = ?3, ping_due = ?4, ping_failure = NULL
      WHERE number = ?1 AND (ping_url IS NULL OR ping_url <> ?2 OR ping_failure IS NOT NULL)
      """, Value(channel.number), Value(url), Value(token.text), Value(time))
  }

  /// Puts each off by `interval`, so that no other process makes it too. One that has waited for the row checks only
  /// the outer condition again.
  package func claimPings(atMost limit: Int, interval: Int) throws(RegistryError) -> [DuePing] {
    try database.query(
      """
      UPDATE channels SET ping_due = ?1 + ?2
      WHERE number IN (SELECT number FROM channels WHERE ping_due <= ?1 ORDER BY ping_due LIMIT ?3) AND ping_due <= ?1
      RETURNING number, device, ping_url, ping_token
      """, [Value(time), Value(interval), Value(limit)]
    ) { DuePing(channel: $0.integer(0), device: $0.text(1), url: $0.text(2), token: ChannelToken($0.text(3))) }
  }

  /// It counts only if the address is still the one that was pinged.
  package func record(_ ping: DuePing, failure: Int?) throws(RegistryError) {
    let changed = try database.execute(
      """
      UPDATE channels SET ping_failure = nullif(?3, 0), ping_failure_count = ping_failure_count + ?4
      WHERE number = ?1 AND ping_url = ?2 AND (?4 = 1 OR ping_failure IS NOT NULL)
      """, Value(ping.channel), Value(ping.url), Value(failure ?? 0), Value(failure != nil))
    if changed == 1, failure != nil { touch([ping.channel]) }
  }
}
