import SallyportCrypto
package import SallyportPolicy

// What administrators have asked of devices' logs. Each change also gives the device's row the transaction's revision,
// by which every node reads the orders into its cache and tells the device.

extension Registry {
  /// Fills in the orders of devices that were written after `revision`, or of all for nil.
  func addLogOrders(to devices: inout [RegisteredDevice], writtenAfter revision: Int?) throws(RegistryError) {
    guard !devices.isEmpty else { return }
    let rows = try database.query(
      """
      SELECT device, request, detail_start, detail_end FROM device_log_orders
      WHERE device IN (SELECT id FROM devices WHERE revision > ?)
      """, [SQLParameter(revision ?? -1)]
    ) { row in
      let detail = row.optionalInteger(2).map { DetailPeriod(start: $0, end: row.integer(3)) }
      return (row.text(0), LogOrders(request: row.optionalText(1), detail: detail))
    }
    let orders = Dictionary(rows) { first, _ in first }
    for index in devices.indices { devices[index].logOrders = orders[devices[index].id] ?? LogOrders() }
  }
}

extension RegistryTransaction {
  /// Asks a device for its log, in place of a request that it has not begun, and returns the upload's row.
  package func requestLog(of device: String, by actor: String) throws(RegistryError) -> UploadedLog {
    try remove(database.uploadedLogs(where: "device = ? AND size IS NULL", SQLParameter(device)))
    let name = randomText(count: 20)
    try addLog(of: device, named: name, requestedBy: actor)
    try saveLogOrders(of: device, columns: "request", [SQLParameter(name)])
    guard let log = try uploadedLog(of: device, named: name) else { throw .damaged(database.name, "a row is missing") }
    return log
  }

  /// Turns detail on for a period, or off for nil.
  package func setLogDetail(_ period: DetailPeriod?, of device: String) throws(RegistryError) {
    try saveLogOrders(
      of: device, columns: "detail_start, detail_end", [SQLParameter(period?.start), SQLParameter(period?.end)])
  }

  /// Stops asking a device for the upload of this name, if it is being asked for that.
  func endLogRequest(to device: String, named name: String) throws(RegistryError) {
    let count = try database.execute(
      "UPDATE device_log_orders SET request = NULL WHERE device = ? AND request = ?", SQLParameter(device),
      SQLParameter(name))
    if count > 0 { try markChanged(device) }
  }

  private func saveLogOrders(of device: String, columns: String, _ values: [SQLParameter]) throws(RegistryError) {
    try database.upsert(
      into: "device_log_orders", columns: "device, \(columns)", rows: [[SQLParameter(device)] + values])
    try markChanged(device)
  }

  private func markChanged(_ device: String) throws(RegistryError) {
    try database.execute("UPDATE devices SET revision = ? WHERE id = ?", SQLParameter(revision), SQLParameter(device))
  }
}
