// Closing a channel takes the same time whatever is queued in it. If it has messages, its row stays until they have
// been removed in batches, with a prefix before its hash and its device. So no token and no device leads to the row, in
// an earlier release either, and no message is ever without a channel whose number a copy might give out again.

enum ClosedChannel {
  private static let prefix = "closed "

  /// The condition for a closed channel, as a range of the index of devices. No device's id has a space.
  static let condition = "(device >= '\(prefix)' AND device < 'closed!')"
  /// The id of the device of a channel, whether it is open or closed.
  static let owner = "replace(device, '\(prefix)', '')"

  fileprivate static let assignments = """
    hash = '\(prefix)' || hash, device = '\(prefix)' || device, name = NULL, ping_url = NULL, ping_token = NULL,
    ping_due = NULL, ping_failure = NULL
    """
}

extension Database {
  /// Closes the matching channels, and returns their numbers.
  func closeChannels(_ condition: String, _ values: SQLParameter...) throws(RegistryError) -> [Int] {
    let empty = try query("DELETE FROM channels WHERE \(condition) AND queued_count = 0 RETURNING number", values) {
      $0.integer(0)
    }
    let marking = """
      UPDATE channels SET \(ClosedChannel.assignments) WHERE \(condition) AND NOT \(ClosedChannel.condition)
      RETURNING number
      """
    return empty + (try query(marking, values) { $0.integer(0) })
  }
}

extension ChannelTransaction {
  private static let closedChannelsPerBatch = 16

  /// Removes a batch of closed channels' messages, and the channels that this empties. Returns whether more may be
  /// left.
  package func removeClosedChannels() throws(RegistryError) -> Bool {
    let numbers = try database.query(
      "SELECT number FROM channels WHERE \(ClosedChannel.condition) ORDER BY device LIMIT \(Self.closedChannelsPerBatch)"
    ) { $0.integer(0) }
    for number in numbers {
      guard try removeMessages("channel = ? ORDER BY id", SQLParameter(number)).isComplete else { return true }
      try database.execute(
        "DELETE FROM channels WHERE number = ?1 AND NOT EXISTS (SELECT 1 FROM messages WHERE channel = ?1)",
        SQLParameter(number))
      // A process of an earlier release ends the channel's streams only now.
      markChanged([number])
    }
    return numbers.count == Self.closedChannelsPerBatch
  }
}
