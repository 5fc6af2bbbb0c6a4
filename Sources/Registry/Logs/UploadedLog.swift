/// The row of one upload of a device's log, from the administrator's request or its first byte until it is removed.
package struct UploadedLog: Equatable, Sendable {
  package enum State: String, Sendable {
    /// An administrator has asked for it, and the device has not begun it.
    case requested
    /// The gateway has a part of it.
    case partial
    case complete
  }

  /// The number by which administrators know it.
  package let number: Int
  package let device: String
  /// The id by which its device knows it.
  package let name: String
  package let requestedBy: String?
  /// When it began, or until then when it was asked for, in seconds since 1970.
  package let time: Int
  /// The bytes that it has when it is whole. It is nil until the device has begun it.
  package let size: Int?
  package let received: Int

  package var state: State { size == nil ? .requested : size == received ? .complete : .partial }
}

extension Database {
  /// Returns the uploads that meet a condition, which may end in `ORDER BY` and `LIMIT`. Removed ones are left out.
  func uploadedLogs(where condition: String, _ values: SQLParameter...) throws(RegistryError) -> [UploadedLog] {
    let columns = "number, device, name, requested_by, time, size, received"
    return try query("SELECT \(columns) FROM device_logs WHERE is_removed = 0 AND \(condition)", values) {
      UploadedLog(
        number: $0.integer(0), device: $0.text(1), name: $0.text(2), requestedBy: $0.optionalText(3),
        time: $0.integer(4), size: $0.optionalInteger(5), received: $0.integer(6))
    }
  }
}

extension RegistryReading {
  package func uploadedLog(number: Int) throws(RegistryError) -> UploadedLog? {
    try reader.database.uploadedLogs(where: "number = ?", SQLParameter(number)).first
  }

  package func uploadedLog(of device: String, named name: String) throws(RegistryError) -> UploadedLog? {
    try reader.database.uploadedLogs(where: "device = ? AND name = ?", SQLParameter(device), SQLParameter(name)).first
  }

  /// Returns the uploads of one device, or of all, newest first.
  package func uploadedLogs(of device: String?, before number: Int = .max, limit: Int) throws(RegistryError)
    -> [UploadedLog]
  {
    try reader.database.uploadedLogs(
      where: "\(device == nil ? "?1 IS NULL" : "device = ?1") AND number < ?2 ORDER BY number DESC LIMIT ?3",
      SQLParameter(device), SQLParameter(number), SQLParameter(limit))
  }
}
