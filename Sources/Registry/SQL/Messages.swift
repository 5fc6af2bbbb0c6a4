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

  /// Returns whether there are expired messages or closed channels to remove, and whether a ping is due.
  package func channelWork(at time: Int) throws(RegistryError) -> (hasRemovals: Bool, hasPings: Bool) {
    let found = try database.query(
      """
      SELECT 1 WHERE EXISTS (SELECT 1 FROM messages WHERE expiry < ?1)
      OR EXISTS (SELECT 1 FROM channels WHERE \(ClosedChannel.condition))
      UNION ALL SELECT 2 WHERE EXISTS (SELECT 1 FROM channels WHERE ping_due <= ?1)
      """, [SQLParameter(time)]
    ) { $0.integer(0) }
    return (found.contains(1), found.contains(2))
  }
}

extension ChannelTransaction {
  package enum AddResult: Sendable {
    case added, noSuchChannel
    /// The channel's own queue is full.
    case full
    /// All queues together are full, or the share of them that the channel's user or app has.
    case overQuota
  }

  /// The result of one batch of removals.
  package struct Removal: Sendable {
    package let count: Int
    /// Whether no matching message is left. Otherwise a later transaction must go on.
    package let isComplete: Bool
  }

  package func add(
    _ payload: [UInt8], to token: ChannelToken, lifetime: Int, queueLength: Int, queueSize: Int, totalSize: Int
  ) throws(RegistryError) -> AddResult {
    let fits = try quota.admits(payload.count, within: totalSize) { () throws(RegistryError) in
      try channel(token)?.device
    }
    guard fits else { return .overQuota }
    let updated = try database.query(
      """
      UPDATE channels SET last_id = last_id + 1, queued_count = queued_count + 1, queued_bytes = queued_bytes + ?2
      WHERE hash = ?1 AND queued_count < ?3 AND queued_bytes + ?2 <= ?4 RETURNING number, last_id, device
      """, [SQLParameter(token.hash), SQLParameter(payload.count), SQLParameter(queueLength), SQLParameter(queueSize)]
    ) { ($0.integer(0), $0.integer(1), $0.text(2)) }
    guard let (number, id, device) = updated.first else { return try channel(token) == nil ? .noSuchChannel : .full }
    try database.execute(
      "INSERT INTO messages (channel, id, expiry, payload) VALUES (?, ?, ?, ?)", SQLParameter(number), SQLParameter(id),
      SQLParameter(time + lifetime), .bytes(payload))
    quota.record(messages: 1, bytes: payload.count, for: device)
    added[number, default: []].append(ChannelMessage(id: id, payload: payload))
    return .added
  }

  /// Removes a batch of the messages up to `id`, oldest first.
  package func acknowledge(upTo id: Int, in channel: Channel) throws(RegistryError) -> Removal {
    try removeMessages("channel = ? AND id <= ? ORDER BY id", SQLParameter(channel.number), SQLParameter(id))
  }

  /// Removes a batch of expired messages. Times are whole seconds, so a message is removed only in the second after it
  /// expires.
  package func removeExpiredMessages() throws(RegistryError) -> Removal {
    try removeMessages("expiry < ? ORDER BY expiry", SQLParameter(time))
  }

  /// Removes as many of the selected messages as the transaction's budget allows.
  /// - Parameter selection: A condition and an order, with plain `?` for parameters.
  func removeMessages(_ selection: String, _ values: SQLParameter...) throws(RegistryError) -> Removal {
    guard !removalBudget.isSpent else { return Removal(count: 0, isComplete: false) }
    let candidates = try database.query(
      "SELECT channel, id, length(payload) FROM messages WHERE \(selection) LIMIT ?",
      values + [SQLParameter(removalBudget.messages + 1)]
    ) { (channel: $0.integer(0), id: $0.integer(1), size: $0.integer(2)) }
    let batch = candidates.prefix { removalBudget.take(size: $0.size) }
    var count = 0
    for (channel, messages) in Dictionary(grouping: batch, by: \.channel) {
      count += try remove(ids: messages.map(\.id), from: channel)
    }
    return Removal(count: count, isComplete: batch.count == candidates.count)
  }

  /// Removes messages by ranges of their key, for which no plan reads the whole table. Returns how many were still
  /// there.
  private func remove(ids: [Int], from channel: Int) throws(RegistryError) -> Int {
    var ranges = RangeSet<Int>()
    for id in ids.sorted() { ranges.insert(contentsOf: id..<id + 1) }
    var sizes: [Int] = []
    for range in ranges.ranges {
      sizes += try database.query(
        "DELETE FROM messages WHERE channel = ? AND id >= ? AND id < ? RETURNING length(payload)",
        [SQLParameter(channel), SQLParameter(range.lowerBound), SQLParameter(range.upperBound)]
      ) { $0.integer(0) }
    }
    try subtract(messages: sizes.count, bytes: sizes.reduce(0, +), from: channel)
    return sizes.count
  }

  private func subtract(messages: Int, bytes: Int, from channel: Int) throws(RegistryError) {
    let owners = try database.query(
      """
      UPDATE channels SET queued_count = queued_count - ?, queued_bytes = queued_bytes - ? WHERE number = ?
      RETURNING \(ClosedChannel.owner)
      """, [SQLParameter(messages), SQLParameter(bytes), SQLParameter(channel)]
    ) { $0.text(0) }
    for owner in owners { quota.record(messages: -messages, bytes: -bytes, for: owner) }
  }
}
