package import SallyportPolicy

/// The columns that every format has. The checksum covers only these, since a node of format 2 checks and writes it too.
private let firstColumns = """
  id, user_name, group_names, app, app_version, library_version, activated, certificate_expiry, is_blocked, is_locked,
  wipe, checksum
  """
private let columns = """
  \(firstColumns), user_id, own_group_names, name, os, signed_in, has_escrow, password_change_order, claims, voucher,
  machine, is_renamed
  """

/// The seconds before a certificate runs out from which its device counts as expiring.
private let expiryNotice = 30 * 86400

/// The condition for devices that run none of our code, and so neither renew nor sign in by themselves.
private let hasNoClient =
  "EXISTS (SELECT 1 FROM audit WHERE subject = devices.id AND \(Schema.isEnrolmentWithoutClient))"

/// Returns the condition for devices that are expiring at a time.
private func isExpiring(at now: Int) -> String {
  """
  wipe = 0 AND is_blocked = 0 AND certificate_expiry > \(now) AND certificate_expiry <= \(now + expiryNotice)
  AND \(hasNoClient) AND lower(user_name) NOT IN (SELECT lower(name) FROM users WHERE is_disabled = 1)
  """
}

extension RegisteredDevice {
  /// The most severe restriction that an administrator has put on a device.
  package enum State: String, CaseIterable, Sendable {
    case active, blocked, locked
    case wipePending = "wipe_pending"
    case wiped
  }

  package var state: State {
    if wipe == .confirmed { return .wiped }
    if wipe == .pending { return .wipePending }
    if isBlocked { return .blocked }
    return isLocked ? .locked : .active
  }

  fileprivate var checksum: String {
    [id, user, groups.joined(separator: "\n"), app, isBlocked ? "1" : "0", isLocked ? "1" : "0", "\(wipe.rawValue)"]
      .checksum
  }
}

extension Database {
  fileprivate func device(in row: any ResultRow) throws(RegistryError) -> RegisteredDevice {
    var device = RegisteredDevice(
      id: row.text(0), user: row.text(1), groups: [String](column: row.text(2)), app: row.text(3),
      activated: row.integer(6))
    device.appVersion = row.optionalText(4)
    device.libraryVersion = row.optionalText(5)
    device.certificateExpiry = row.integer(7)
    device.isBlocked = row.integer(8) != 0
    device.isLocked = row.integer(9) != 0
    device.wipe = RegisteredDevice.Wipe(rawValue: row.integer(10)) ?? .none
    guard device.checksum == row.text(11) else { throw .damaged(name, "a device's row fails its checksum") }
    device.userID = row.optionalText(12)
    // Null means that all its groups are its own. A node of format 2 takes a group away without touching this column.
    if let own = row.optionalText(13) { device.ownGroups = [String](column: own).filter(Set(device.groups).contains) }
    device.name = row.optionalText(14)
    device.os = row.optionalText(15)
    device.signedIn = row.optionalInteger(16)
    device.hasEscrow = row.optionalInteger(17) == 1
    device.passwordChangeOrder = row.optionalInteger(18)
    device.claims = row.optionalText(19).flatMap(DeviceClaims.init(column:))
    device.voucher = row.optionalText(20)
    device.machine = row.optionalText(21)
    device.isRenamed = row.optionalInteger(22) == 1
    return device
  }

  fileprivate func devices(_ clauses: String, _ values: SQLParameter...) throws(RegistryError) -> [RegisteredDevice] {
    try query("SELECT \(columns) FROM devices \(clauses)", values, read: device)
  }
}

extension RegistryReading {
  package func device(_ id: String) throws(RegistryError) -> RegisteredDevice? {
    try reader.database.devices("WHERE id = ?", SQLParameter(id)).first
  }

  /// Returns those of the devices whose certificates run out within 30 days, and which run no client that renews them.
  /// Blocked and wiped ones don't count, nor do those of disabled users.
  package func expiringDevices(among ids: [String], at now: Int) throws(RegistryError) -> Set<String> {
    try devices(among: ids, where: isExpiring(at: now))
  }

  /// Returns those of the devices that were exported, or enrolled by SCEP.
  package func devicesWithoutClient(among ids: [String]) throws(RegistryError) -> Set<String> {
    try devices(among: ids, where: hasNoClient)
  }

  private func devices(among ids: [String], where condition: String) throws(RegistryError) -> Set<String> {
    let sql = "SELECT id FROM devices WHERE \(condition) AND id IN (?...)"
    return Set(try reader.database.query(sql, keys: ids) { $0.text(0) })
  }

  /// Returns a user's devices, oldest first.
  package func devices(ofUser id: String) throws(RegistryError) -> [RegisteredDevice] {
    try reader.database.devices("WHERE user_id = ? ORDER BY activated, id", SQLParameter(id))
  }

  /// Returns a device and its user's other devices on the same machine, oldest first.
  package func devices(onMachineOf device: RegisteredDevice) throws(RegistryError) -> [RegisteredDevice] {
    guard let user = device.userID, device.machine != nil else { return [device] }
    return try devices(ofUser: user).filter { $0.machine == device.machine }
  }

  package func devices(ofUsers ids: some Sequence<String>) throws(RegistryError) -> [RegisteredDevice] {
    let database = reader.database
    return try database.query(
      "SELECT \(columns) FROM devices WHERE user_id IN (?...)", keys: ids, read: database.device)
  }
}

extension Registry {
  func verifyDeviceChecksums() throws(RegistryError) {
    // An earlier format lacks the later columns.
    let later = String(repeating: ", NULL", count: columns.count { $0 == "," } - firstColumns.count { $0 == "," })
    _ = try database.query("SELECT \(firstColumns)\(later) FROM devices", read: database.device)
  }

  /// Returns a page of devices. With `expiringAt`, it has only those that `expiringDevices` would return at that time.
  /// With any `machines`, it has only the devices on those.
  package func devices(
    user: String?, app: String?, state: RegisteredDevice.State?, expiringAt now: Int? = nil, machines: [String] = [],
    page: PageRequest
  ) throws(RegistryError) -> [RegisteredDevice] {
    let hasExpiry = now.map(isExpiring(at:)) ?? "1 = 1"
    let placeholders = machines.indices.map { "?\($0 + 5)" }.joined(separator: ", ")
    let hasMachine = machines.isEmpty ? "1 = 1" : "machine IN (\(placeholders))"
    let hasState =
      switch state {
      case nil: "1 = 1"
      case .active: "wipe = 0 AND is_blocked = 0 AND is_locked = 0"
      // A device can be both.
      case .blocked: "wipe = 0 AND is_blocked = 1"
      case .locked: "wipe = 0 AND is_locked = 1"
      case .wipePending: "wipe = 1"
      case .wiped: "wipe = 2"
      }
    return try database.page(page, of: "devices", for: user, id: \.id) { variant throws(RegistryError) in
      let values = [
        SQLParameter(page.after ?? ""), SQLParameter(variant), SQLParameter(app), SQLParameter(page.limit),
      ]
      return try database.query(
        """
        SELECT \(columns) FROM devices
        WHERE id > ?1 AND \(variant == nil ? "?2 IS NULL" : "user_name = ?2") AND (?3 IS NULL OR app = ?3)
        AND \(hasState) AND \(hasExpiry) AND \(hasMachine) ORDER BY id LIMIT ?4
        """, values + machines.map { SQLParameter($0) }, read: database.device)
    }
  }

  /// Returns the devices written after `revision`, or all of them for nil. Only the audit log tells an exported device
  /// from one that was activated. Its entry was written with the device.
  func devices(writtenAfter revision: Int?) throws(RegistryError) -> [RegisteredDevice] {
    let enrolments = "SELECT subject FROM audit WHERE \(Schema.isEnrolment)"
    var devices: [RegisteredDevice]
    let exported: [String]
    if let revision {
      devices = try database.devices("WHERE revision > ?", SQLParameter(revision))
      exported = try database.query(
        "\(enrolments) AND subject IN (SELECT id FROM devices WHERE revision > ?)", [SQLParameter(revision)]
      ) { $0.text(0) }
    } else {
      devices = try database.devices("")
      exported = try database.query(enrolments) { $0.text(0) }
    }
    let ids = Set(exported)
    for index in devices.indices { devices[index].isExported = ids.contains(devices[index].id) }
    try addLogOrders(to: &devices, writtenAfter: revision)
    return devices
  }
}

extension RegistryTransaction {
  func allDevices() throws(RegistryError) -> [RegisteredDevice] {
    try database.devices("")
  }

  func devicesWithoutUser(named names: [String]) throws(RegistryError) -> [RegisteredDevice] {
    try database.query("SELECT \(columns) FROM devices WHERE user_name IN (?...)", keys: names, read: database.device)
      .filter { $0.userID == nil }
  }

  /// Makes a user's new device, which is not yet saved.
  package func newDevice(id: String, for user: RegisteredUser, ownGroups: [String], app: String) -> RegisteredDevice {
    var device = RegisteredDevice(id: id, user: user.name, groups: ownGroups, app: app, activated: time)
    device.inherit(from: user)
    return device
  }

  /// Returns the devices of a user, whose name must match exactly.
  package func devices(of user: String) throws(RegistryError) -> [RegisteredDevice] {
    try database.devices("WHERE user_name = ? ORDER BY id", SQLParameter(user))
  }

  package func save(_ device: RegisteredDevice) throws(RegistryError) {
    try save([device])
  }

  package func save(_ devices: [RegisteredDevice]) throws(RegistryError) {
    journal?.record(devices)
    let rows: [[SQLParameter]] = devices.map { device in
      [
        SQLParameter(device.id), SQLParameter(device.user), device.groups.column, SQLParameter(device.app),
        SQLParameter(device.appVersion), SQLParameter(device.libraryVersion), SQLParameter(device.activated),
        SQLParameter(device.certificateExpiry), SQLParameter(device.isBlocked), SQLParameter(device.isLocked),
        SQLParameter(device.wipe.rawValue), SQLParameter(device.checksum), SQLParameter(device.userID),
        device.ownGroups == device.groups ? .text(nil) : device.ownGroups.column, SQLParameter(device.name),
        SQLParameter(device.os), SQLParameter(device.signedIn), SQLParameter(device.hasEscrow),
        SQLParameter(device.passwordChangeOrder), SQLParameter(device.claims?.column), SQLParameter(device.voucher),
        SQLParameter(device.machine), SQLParameter(device.isRenamed), SQLParameter(revision),
      ]
    }
    try database.upsert(into: "devices", columns: "\(columns), revision", rows: rows)
  }

  /// Issues an unlock key for a device, which replaces an earlier one.
  package func issueUnlockKey(for device: String, lifetime: Int) throws(RegistryError) -> SingleUseKey {
    let key = SingleUseKey()
    try database.execute(
      "INSERT INTO unlock_keys VALUES (?1, ?2, ?3) ON CONFLICT (device) DO UPDATE SET hash = ?2, expiry = ?3",
      SQLParameter(device), SQLParameter(key.hash), SQLParameter(time + lifetime))
    return key
  }

  /// Uses up an unlock key, and returns whether it was the device's valid one.
  package func useUnlockKey(_ key: SingleUseKey, for device: String) throws(RegistryError) -> Bool {
    try database.execute(
      "DELETE FROM unlock_keys WHERE device = ? AND hash = ? AND expiry > ?", SQLParameter(device),
      SQLParameter(key.hash),
      SQLParameter(time)) == 1
  }

  package func revokeUnlockKey(of device: String) throws(RegistryError) {
    try database.execute("DELETE FROM unlock_keys WHERE device = ?", SQLParameter(device))
  }
}
