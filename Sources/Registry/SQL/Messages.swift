extension Registry {
  /// In order, and at least one if there is any, whatever its size.
  package func messages(in channel: Int, after id: Int, upToBytes budget: Int) throws(RegistryError) -> [ChannelMessage]
  {
    let sizes = try database.query(
      "SELECT id, length(payload) FROM messages WHERE channel = ? AND id > ? ORDER BY id LIMIT 256",
      [Value(channel), Value(id)]
    ) { (id: $0.integer(0), size: $0.integer(1)) }
    var total = 0
    let fitting = sizes.prefix { message in
      defer { total += message.size }
      return total < budget
    }
    guard let last = fitting.last else { return [] }
    return try database.query(
      "SELECT id, payload FROM messages WHERE channel = ? AND id > ? AND id <= ? ORDER BY id",
      [Value(channel), Value(id), Value(last.id)]
    ) { ChannelMessage(id: $0.integer(0), payload: $0.bytes(1)) }
  }

  /// Whether a message has outlived its age, or a ping is due.
  package func hasChannelWork(at time: Int) throws(RegistryError) -> Bool {
    try database.query(
      """
      SELECT 1 WHERE EXISTS (SELECT 1 FROM messages WHERE expiry < ?1) OR EXISTS (SELECT 1 FROM channels WHERE ping_due <= ?1)
      """, [Value(time)]
    ) { _ in () }.isEmpty == false
  }
}

extension ChannelTransaction {
  package enum Addition: Sendable {
    case added, noSuchChannel, full
  }

  package func add(_ payload: [UInt8], to token: ChannelToken, lifetime: Int, queueLength: Int, queueSize: Int)
    throws(RegistryError) -> Addition
  {
    let places = try database.query(
      """
      UPDATE channels SET last_id = last_id + 1, queued_count = queued_count + 1, queued_bytes = queued_bytes + ?2
      WHERE hash = ?1 AND queued_count < ?3 AND queued_bytes + ?2 <= ?4 RETURNING number, last_id
      """, [Value(token.hash), Value(payload.count), Value(queueLength), Value(queueSize)]
    ) { ($0.integer(0), $0.integer(1)) }
    guard let (number, id) = places.first else { return try channel(token) == nil ? .noSuchChannel : .full }
    try database.execute(
      "INSERT INTO messages (channel, id, expiry, payload) VALUES (?, ?, ?, ?)", Value(number), Value(id),
      Value(time + lifetime), .bytes(payload))
    added[number, default: []].append(ChannelMessage(id: id, payload: payload))
    return .added
  }

  /// Says how many messages it freed.
  package func acknowledge(upTo id: Int, in channel: Channel) throws(RegistryError) -> Int {
    try removeMessages("channel = ? AND id <= ?", Value(channel.number), Value(id))
  }

  /// Times are whole seconds, so a message goes only in the second after its age is up. Says how many went.
  package func removeExpiredMessages(atMost limit: Int) throws(RegistryError) -> Int {
    try removeMessages(
      "(channel, id) IN (SELECT channel, id FROM messages WHERE expiry < ? ORDER BY expiry LIMIT ?)", Value(time),
      Value(limit))
  }

  private func removeMessages(_ condition: String, _ values: Value...) throws(RegistryError) -> Int {
    let removed = try database.query(
      "DELETE FROM messages WHERE \(condition) RETURNING channel, length(payload)", values
    ) {
      (channel: $0.integer(0), size: $0.integer(1))
    }
    for (channel, messages) in Dictionary(grouping: removed, by: \.channel) {
      try database.execute(
        "UPDATE channels SET queued_count = queued_count - ?, queued_bytes = queued_bytes - ? WHERE number = ?",
        Value(messages.count), Value(messages.reduce(0) { $0 + $1.size }), Value(channel))
    }
    return removed.count
  }
}
