private let columns = """
  number, device, name, created, last_id, queued_count, queued_bytes, CASE WHEN ping_url IS NULL THEN 0 ELSE 1 END,
  coalesce(ping_failure, 0), ping_failure_count
  """

extension Database {
  func channels(_ clauses: String, _ values: SQLParameter...) throws(RegistryError) -> [Channel] {
    try query("SELECT \(columns) FROM channels \(clauses)", values) { row in
      Channel(
        number: row.integer(0), device: row.text(1), name: row.optionalText(2), created: row.integer(3),
        lastID: row.integer(4), queuedCount: row.integer(5), queuedBytes: row.integer(6),
        hasPingAddress: row.integer(7) != 0, pingFailure: row.integer(8) == 0 ? nil : row.integer(8),
        pingFailureCount: row.integer(9))
    }
  }

  /// Deletes the matching channels with their messages, and returns their numbers.
  func closeChannels(_ condition: String, _ values: SQLParameter...) throws(RegistryError) -> [Int] {
    let numbers = try query("DELETE FROM channels WHERE \(condition) RETURNING number", values) { $0.integer(0) }
    for number in numbers { try execute("DELETE FROM messages WHERE channel = ?", SQLParameter(number)) }
    return numbers
  }
}

extension Registry {
  package func channel(_ token: ChannelToken) throws(RegistryError) -> Channel? {
    try database.channels("WHERE hash = ?", SQLParameter(token.hash)).first
  }

  package func channel(number: Int) throws(RegistryError) -> Channel? {
    try database.channels("WHERE number = ?", SQLParameter(number)).first
  }

  package func channels(device: String?, after number: Int, limit: Int) throws(RegistryError) -> [Channel] {
    guard let device else {
      return try database.channels(
        "WHERE number > ? ORDER BY number LIMIT ?", SQLParameter(number), SQLParameter(limit))
    }
    return try database.channels(
      "WHERE device = ? AND number > ? ORDER BY number LIMIT ?", SQLParameter(device), SQLParameter(number),
      SQLParameter(limit))
  }

  package func channelTotals() throws(RegistryError) -> (channels: Int, messages: Int, bytes: Int) {
    let sql = "SELECT count(*), CAST(sum(queued_count) AS BIGINT), CAST(sum(queued_bytes) AS BIGINT) FROM channels"
    return try database.query(sql) { ($0.integer(0), $0.integer(1), $0.integer(2)) }.first ?? (0, 0, 0)
  }
}

extension ChannelTransaction {
  package func channel(_ token: ChannelToken) throws(RegistryError) -> Channel? {
    try database.channels("WHERE hash = ?", SQLParameter(token.hash)).first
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
