// The bytes of uploaded logs. They are written as push messages are: without a revision, so that no cache is told of
// them, and not into the room that a nearly full disk keeps for activations and renewals.

extension Registry {
  /// The parts that `freeRemovedLogParts` frees, which fit into the reserve of a full disk.
  private static let partsPerRemoval = 4

  /// Saves the part that follows what `log` has received. Returns the upload as it is then, or nil if it is removed.
  ///
  /// It first frees parts of removed uploads, so that the table doesn't grow while there are any.
  package func append(_ part: [UInt8], to log: UploadedLog) throws -> UploadedLog? {
    try database.transaction(.writingChannels) {
      let number = SQLParameter(log.number)
      let offset = SQLParameter(log.received)
      // Another node may have saved this part, or removed the upload, since the row was read.
      let isNext = try database.execute(
        "UPDATE device_logs SET received = received + ? WHERE number = ? AND received = ? AND is_removed = 0",
        SQLParameter(part.count), number, offset)
      if isNext == 1 {
        try freeParts(atMost: 2)
        try database.execute("INSERT INTO device_log_parts VALUES (?, ?, ?)", number, offset, .bytes(part))
      }
      return try uploadedLog(number: log.number)
    }
  }

  /// Returns the bytes that have arrived of an upload.
  package func contents(of log: UploadedLog) throws(RegistryError) -> [UInt8] {
    var contents: [UInt8] = []
    _ = try database.run(
      "SELECT bytes FROM device_log_parts WHERE upload = ? ORDER BY start", [SQLParameter(log.number)]
    ) { contents += $0.bytes(0) }
    return contents
  }

  /// Frees a few parts of uploads that have been removed, and returns whether there was such an upload.
  package func freeRemovedLogParts() throws -> Bool {
    guard try firstRemovedLog() != nil else { return false }
    try database.transaction(.writingChannels, priority: .freeingRoom) { try freeParts(atMost: Self.partsPerRemoval) }
    return true
  }

  /// Deletes parts of one removed upload, and its row with the last.
  private func freeParts(atMost limit: Int) throws(RegistryError) {
    guard let number = try firstRemovedLog().map(SQLParameter.init) else { return }
    let count = try database.execute(
      """
      DELETE FROM device_log_parts
      WHERE upload = ?1 AND start IN (SELECT start FROM device_log_parts WHERE upload = ?1 LIMIT ?2)
      """, number, SQLParameter(limit))
    guard count < limit else { return }
    // Another node may have deleted the parts that this one chose, and left others.
    try database.execute(
      "DELETE FROM device_logs WHERE number = ?1 AND NOT EXISTS (SELECT 1 FROM device_log_parts WHERE upload = ?1)",
      number)
  }

  /// Returns the number of a removed upload. Those that have parts come first.
  private func firstRemovedLog() throws(RegistryError) -> Int? {
    try database.query("SELECT number FROM device_logs WHERE is_removed = 1 ORDER BY received DESC LIMIT 1") {
      $0.integer(0)
    }.first
  }
}
