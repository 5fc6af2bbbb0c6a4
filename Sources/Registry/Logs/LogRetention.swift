// Beginning and removing uploads, within the bounds on what the registry keeps.
//
// An upload is charged its whole size when it begins, so unfinished ones count in full. Removing one only marks its
// row. Its parts go later, a few at a time, so that no transaction is long.

/// The bounds on uploaded logs, in bytes.
package struct LogQuota: Sendable {
  /// What the smallest upload is charged, which bounds the number of rows.
  static let leastCharge = 64 << 10

  let perDevice: Int
  let total: Int

  package init(perDevice: Int, total: Int) {
    self.perDevice = perDevice
    self.total = total
  }
}

/// The most uploads that one step removes. It is more than the largest new one can displace.
private let removalLimit = 256

extension RegistryReading {
  /// Returns the oldest uploads that are from before `time`, or else those that must go for the rest to fit `total`.
  /// Without a total, it reads only the rows that it returns.
  package func surplusLogs(before time: Int, total: Int?) throws(RegistryError) -> [UploadedLog] {
    let expired = try reader.database.uploadedLogs(
      where: "time < ? ORDER BY time LIMIT \(removalLimit)", SQLParameter(time))
    guard expired.isEmpty, let total else { return expired }
    return try oldestLogs(of: nil, beyond: total)
  }

  /// Returns the oldest uploads, of one device or of all, without which the rest are charged at most `limit`.
  fileprivate func oldestLogs(of device: String?, beyond limit: Int) throws(RegistryError) -> [UploadedLog] {
    let database = reader.database
    let owner = device == nil ? "?1 IS NULL" : "device = ?1"
    let charges = "SELECT CAST(sum(charge) AS BIGINT) FROM device_logs WHERE is_removed = 0 AND \(owner)"
    var excess = try (database.query(charges, [SQLParameter(device)]) { $0.integer(0) }.first ?? 0) - limit
    guard excess > 0 else { return [] }
    let oldest = try database.uploadedLogs(
      where: "\(owner) AND charge > 0 ORDER BY time, number LIMIT \(removalLimit)", SQLParameter(device))
    return oldest.prefix { log in
      defer { excess -= max(log.size ?? 0, LogQuota.leastCharge) }
      return excess > 0
    }
  }
}

extension RegistryTransaction {
  /// Begins an upload that has not begun, and removes the oldest to make room: the device's own first.
  package func beginLog(of device: String, named name: String, size: Int, within quota: LogQuota) throws(RegistryError)
  {
    let charge = max(size, LogQuota.leastCharge)
    try remove(oldestLogs(of: device, beyond: quota.perDevice - charge))
    try remove(oldestLogs(of: nil, beyond: quota.total - charge))
    if try uploadedLog(of: device, named: name) == nil { try addLog(of: device, named: name, requestedBy: nil) }
    try database.execute(
      "UPDATE device_logs SET size = ?, charge = ?, time = ? WHERE device = ? AND name = ? AND is_removed = 0",
      SQLParameter(size), SQLParameter(charge), SQLParameter(time), SQLParameter(device), SQLParameter(name))
    try endLogRequest(to: device, named: name)
  }

  /// Removes uploads. A device that has been asked for one of them is no longer asked.
  package func remove(_ logs: [UploadedLog]) throws(RegistryError) {
    for log in logs {
      try database.execute("UPDATE device_logs SET is_removed = 1 WHERE number = ?", SQLParameter(log.number))
      if log.state == .requested { try endLogRequest(to: log.device, named: log.name) }
    }
  }

  /// Adds the row of an upload that has not begun.
  func addLog(of device: String, named name: String, requestedBy actor: String?) throws(RegistryError) {
    try database.execute(
      """
      INSERT INTO device_logs (device, name, requested_by, time, charge, received, is_removed)
      VALUES (?, ?, ?, ?, 0, 0, 0)
      """, SQLParameter(device), SQLParameter(name), SQLParameter(actor), SQLParameter(time))
  }
}
