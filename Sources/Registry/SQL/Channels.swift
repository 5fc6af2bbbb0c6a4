private let columns = """
  number, device, name, created, last_id, queued_count, queued_bytes, CASE WHEN ping_url IS NULL THEN 0 ELSE 1 END,
  coalesce(ping_failure, 0), ping_failure_count
  """

extension Database {
  /// Returns the open channels that match.
  fileprivate func channels(_ clauses: String, _ values: SQLParameter...) throws(RegistryError) -> [Channel] {
    try query("SELECT \(columns) FROM channels WHERE NOT \(ClosedChannel.condition) AND \(clauses)", values) { row in
      Channel(
        number: row.integer(0), device: row.text(1), name: row.optionalText(2), created: row.integer(3),
        lastID: row.integer(4), queuedCount: row.integer(5), queuedBytes: row.integer(6),
        hasPingAddress: row.integer(7) != 0, pingFailure: row.integer(8) == 0 ? nil : row.integer(8),
        pingFailureCount: row.integer(9))
    }
  }
}

extension Registry {
  package func channel(_ token: ChannelToken) throws(RegistryError) -> Channel? {
    try database.channels("hash = ?", SQLParameter(token.hash)).first
  }

  package func channel(number: Int) throws(RegistryError) -> Channel? {
    try database.channels("number = ?", SQLParameter(number)).first
  }

  package func channels(device: String?, after number: Int, limit: Int) throws(RegistryError) -> [Channel] {
    guard let device else {
      return try database.channels(
        "number > ? ORDER BY number LIMIT ?", SQLParameter(number), SQLParameter(limit))
    }
    return try database.channels(
      "device = ? AND number > ? ORDER BY number LIMIT ?", SQLParameter(device), SQLParameter(number),
      SQLParameter(limit))
  }

  /// Calls `body` with the device, the number of messages and their bytes, for each channel that has any.
  func forEachQueue(_ body: (String, Int, Int) -> Void) throws(RegistryError) {
    let sql = "SELECT \(ClosedChannel.owner), queued_count, queued_bytes FROM channels WHERE queued_count > 0"
    _ = try database.run(sql, []) { body($0.text(0), $0.integer(1), $0.integer(2)) }
  }

  /// Returns the totals of the open channels.
  package func channelTotals() throws(RegistryError) -> (channels: Int, messages: Int, bytes: Int) {
    let sql = """
      SELECT count(*), CAST(sum(queued_count) AS BIGINT), CAST(sum(queued_bytes) AS BIGINT) FROM channels
      WHERE NOT \(ClosedChannel.condition)
      """
    return try database.query(sql) { ($0.integer(0), $0.integer(1), $0.integer(2)) }.first ?? (0, 0, 0)
  }
}

extension ChannelTransaction {
  package func channel(_ token: ChannelToken) throws(RegistryError) -> Channel? {
    try database.channels("hash = ?", SQLParameter(token.hash)).first
  }

  /// Opens a channel and returns its token, or nil if the device has `limit` channels already, or has been wiped. A
  /// channel with the same name is closed, since a device asks again only when it has lost the token.
  package func openChannel(for device: String, named name: String?, limit: Int) throws(RegistryError) -> ChannelToken? {
    try database.acquire(.channels(ofDevice: device))
    if let name {
      markChanged(try database.closeChannels("device = ? AND name = ?", SQLParameter(device), SQLParameter(name)))
    }
    let token = ChannelToken()
    let opened = try database.execute(
      """
      INSERT INTO channels (hash, device, name, created) SELECT ?1, id, ?3, ?4 FROM devices
      WHERE id = ?2 AND wipe = 0 AND (SELECT count(*) FROM channels WHERE device = ?2) < ?5
      """, SQLParameter(token.hash), SQLParameter(device), SQLParameter(name), SQLParameter(time), SQLParameter(limit))
    return opened == 1 ? token : nil
  }

  package func close(_ channel: Channel) throws(RegistryError) {
    markChanged(try database.closeChannels("number = ?", SQLParameter(channel.number)))
  }
}

extension RegistryTransaction {
  package func closeChannels(of device: String) throws(RegistryError) {
    try database.acquire(.allChannels)
    database.notify(channels: try database.closeChannels("device = ?", SQLParameter(device)))
  }
}
