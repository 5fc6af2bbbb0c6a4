extension Registry {
  /// Returns the messages after `id`, in order, until their size reaches `budget`. It returns at least one if there is
  /// any, whatever its size.
  package func messages(in channel: Int, after id: Int, upToBytes budget: Int) throws(RegistryError) -> [ChannelMessage]
  {
    let sizes = try database.query(
      "SELECT id, length(payload) FROM messages WHERE channel = ? AND id > ? ORDER BY id LIMIT 256",
      [SQLParameter(channel), SQLParameter(id)]
    ) { (id: $0.integer(0), size: $0.integer(1)) }
    var total = 0
    let fitting = sizes.prefix { message in
      defer { total += message.size }
      return total < budget
    }
    guard let last = fitting.last else { return [] }
    return try database.query(
      "SELECT id, payload FROM messages WHERE channel = ? AND id > ? AND id <= ? ORDER BY id",
      [SQLParameter(channel), SQLParameter(id), SQLParameter(last.id)]
    ) { ChannelMessage(id: $0.integer(0), payload: $0.bytes(1)) }
  }

  /// Whether a message has expired, or a ping is due.
  package func hasChannelWork(at time: Int) throws(RegistryError) -> Bool {
    try database.query(
      """
      SELECT 1 WHERE EXISTS (SELECT 1 FROM messages WHERE expiry < ?1) OR EXISTS (SELECT 1 FROM channels WHERE ping_due <= ?1)
      """, [SQLParameter(time)]
    ) { _ in () }.isEmpty == false
  }
}

extension ChannelTransaction {
  package enum AddResult: Sendable {
    case added, noSuchChannel, full
  }

  package func add(_ payload: [UInt8], to token: ChannelToken, lifetime: Int, queueLength: Int, queueSize: Int)
    throws(RegistryError) -> AddResult
  {
    let updated = try database.query(
      """
      UPDATE channels SET last_id = last_id + 1, queued_count = queued_count + 1, queued_bytes = queued_bytes + ?2
      WHERE hash = ?1 AND queued_count < ?3 AND queued_bytes + ?2 <= ?4 RETURNING number, last_id
      """, [SQLParameter(token.hash), SQLParameter(payload.count), SQLParameter(queueLength), SQLParameter(queueSize)]
    ) { ($0.integer(0), $0.integer(1)) }
    guard let (number, id) = updated.first else { return try channel(token) == nil ? .noSuchChannel : .full }
    try database.execute(
      "INSERT INTO messages (channel, id, expiry, payload) VALUES (?, ?, ?, ?)", SQLParameter(number), SQLParameter(id),
      SQLParameter(time + lifetime), .bytes(payload))
    added[number, default: []].append(ChannelMessage(id: id, payload: payload))
    return .added
  }

  /// Removes the messages up to `id`, and returns how many there were.
  package func acknowledge(upTo id: Int, in channel: Channel) throws(RegistryError) -> Int {
    try removeMessages("channel = ? AND id <= ?", SQLParameter(channel.number), SQLParameter(id))
  }

  /// Removes expired messages, and returns how many. Times are whole seconds, so a message is removed only in the
  /// second after it expires.
  package func removeExpiredMessages(atMost limit: Int) throws(RegistryError) -> Int {
    try removeMessages(
      "(channel, id) IN (SELECT channel, id FROM messages WHERE expiry < ? ORDER BY expiry LIMIT ?)",
      SQLParameter(time),
      SQLParameter(limit))
  }

  private func removeMessages(_ condition: String, _ values: SQLParameter...) throws(RegistryError) -> Int {
    let removed = try database.query(
      "DELETE FROM messages WHERE \(condition) RETURNING channel, length(payload)", values
    ) {
      (channel: $0.integer(0), size: $0.integer(1))
    }
    for (channel, messages) in Dictionary(grouping: removed, by: \.channel) {
      try database.execute(
        "UPDATE channels SET queued_count = queued_count - ?, queued_bytes = queued_bytes - ? WHERE number = ?",
        SQLParameter(messages.count), SQLParameter(messages.reduce(0) { $0 + $1.size }), SQLParameter(channel))
    }
    return removed.count
  }
}
