extension Registry {
  package func hasPings(dueAfter time: Int) throws(RegistryError) -> Bool {
    try !database.query("SELECT 1 FROM channels WHERE ping_due > ? LIMIT 1", [SQLParameter(time)]) { _ in () }.isEmpty
  }
}

extension ChannelTransaction {
  /// Makes the pings due now that were scheduled for after `latest`, by a clock that was ahead.
  package func advancePings(dueAfter latest: Int) throws(RegistryError) {
    try database.execute(
      "UPDATE channels SET ping_due = ? WHERE ping_due > ?", SQLParameter(time), SQLParameter(latest))
  }

  /// Sets a channel's ping address. The first ping is due at once. Only now is the token itself stored, since each ping
  /// must name it.
  package func registerPing(_ url: String, for channel: Channel, token: ChannelToken) throws(RegistryError) {
    try database.execute(
      """
      UPDATE channels SET ping_url = ?2, ping_token = ?3, ping_due = ?4, ping_failure = NULL
      WHERE number = ?1 AND (ping_url IS NULL OR ping_url <> ?2 OR ping_failure IS NOT NULL)
      """, SQLParameter(channel.number), SQLParameter(url), SQLParameter(token.text), SQLParameter(time))
  }

  /// Claims the pings that are due, by postponing each by `interval` so that no other process sends it too. The
  /// condition is repeated because a statement that has waited for a row checks only the outer one again.
  package func claimPings(atMost limit: Int, interval: Int) throws(RegistryError) -> [DuePing] {
    try database.query(
      """
      UPDATE channels SET ping_due = ?1 + ?2
      WHERE number IN (SELECT number FROM channels WHERE ping_due <= ?1 ORDER BY ping_due LIMIT ?3) AND ping_due <= ?1
      RETURNING number, device, ping_url, ping_token
      """, [SQLParameter(time), SQLParameter(interval), SQLParameter(limit)]
    ) { DuePing(channel: $0.integer(0), device: $0.text(1), url: $0.text(2), token: ChannelToken($0.text(3))) }
  }

  /// Gives back a ping that was claimed and not sent, so that it is due again within `delay` seconds.
  package func postpone(_ ping: DuePing, by delay: Int) throws(RegistryError) {
    try database.execute(
      "UPDATE channels SET ping_due = ?2 WHERE number = ?1 AND ping_due > ?2", SQLParameter(ping.channel),
      SQLParameter(time + delay))
  }

  /// Records the result of a ping, unless the channel's address has changed since.
  package func record(_ ping: DuePing, failure: Int?) throws(RegistryError) {
    let changed = try database.execute(
      """
      UPDATE channels SET ping_failure = nullif(?3, 0), ping_failure_count = ping_failure_count + ?4
      WHERE number = ?1 AND ping_url = ?2 AND (?4 = 1 OR ping_failure IS NOT NULL)
      """, SQLParameter(ping.channel), SQLParameter(ping.url), SQLParameter(failure ?? 0), SQLParameter(failure != nil))
    if changed == 1, failure != nil { markChanged([ping.channel]) }
  }
}
