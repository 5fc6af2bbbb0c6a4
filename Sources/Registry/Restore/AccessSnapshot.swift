import SallyportPolicy

/// The rows that decide access, read before and after a replay so that the operator can be told what differs.
struct AccessSnapshot {
  typealias Item = RestoreReport.Item

  private let devices: [String: RegisteredDevice]
  private let users: [String: RegisteredUser]
  private let groups: [String: RegisteredGroup]
  private let disabledNames: Set<CaselessName>
  private let hasSigningKeys: Bool

  init(in transaction: RegistryTransaction) throws {
    devices = Dictionary(try transaction.allDevices().map { ($0.id, $0) }) { first, _ in first }
    users = try transaction.allUsers().byID
    groups = Dictionary(try transaction.allGroups().map { ($0.id, $0) }) { first, _ in first }
    disabledNames = try transaction.disabledUsers()
    hasSigningKeys = try transaction.lastRotation() != nil
  }

  /// Returns the restrictions that this has and the backup had not.
  func restrictions(since backup: AccessSnapshot, excepted: Set<CaselessName>) -> [Item] {
    var list = ItemList()
    for (id, device) in devices {
      let old = backup.devices[id]
      let lost = missing(old?.ownGroups ?? [], from: device.groups)
      list.add(device: id, of: device.user, "blocked", if: device.isBlocked && old?.isBlocked != true)
      list.add(device: id, of: device.user, "locked", if: device.isLocked && old?.isLocked != true)
      list.add(device: id, of: device.user, "wiped", if: device.wipe != .none && old.map { $0.wipe == .none } ?? true)
      list.add(device: id, of: device.user, "out of \(lost.listed)", if: !lost.isEmpty)
    }
    for (id, old) in backup.users { list.add("user", old.name, "deleted", if: users[id] == nil) }
    for (id, user) in users {
      let old = backup.users[id]
      let lost = missing(old?.groups ?? [], from: user.groups)
      let joined = missing(user.groups, from: old?.groups ?? []).filter { excepted.contains(CaselessName($0)) }
      list.add("user", user.name, "renamed from \(old?.name ?? "")", if: old != nil && old?.name != user.name)
      list.add("user", user.name, "inactive", if: !user.isActive && old?.isActive != false)
      list.add("user", user.name, ending(user.until), if: user.until != old?.until)
      list.add("user", user.name, "out of \(lost.listed)", if: !lost.isEmpty)
      list.add("user", user.name, "in \(joined.listed), which `except` names", if: !joined.isEmpty)
    }
    for name in disabledNames.subtracting(backup.disabledNames) { list.add("user", name.text, "disabled") }
    for (id, old) in backup.groups { list.add("group", old.name, "deleted", if: groups[id] == nil) }
    for (id, group) in groups {
      let old = backup.groups[id]
      list.add("group", group.name, "renamed from \(old?.name ?? "")", if: old != nil && old?.name != group.name)
      list.add("group", group.name, ending(group.until), if: group.until != old?.until)
    }
    list.add(
      "signing-key", "all", "withdrawn; the gateway makes a new one", if: backup.hasSigningKeys && !hasSigningKeys)
    return list.sorted
  }

  /// Returns the rights that the latest state had and this has not.
  func missingGrants(of rows: LoggedRows) -> [Item] {
    var list = ItemList()
    for latest in rows.devices.values.compactMap(\.latest) where latest.wipe == 0 {
      guard let device = devices[latest.id] else {
        list.add(device: latest.id, of: latest.user, "is unknown, and must be activated again", if: !latest.blocked)
        continue
      }
      list.add(device: device.id, of: device.user, "stays blocked", if: device.isBlocked && !latest.blocked)
      list.add(device: device.id, of: device.user, "stays locked", if: device.isLocked && !latest.locked)
    }
    for latest in rows.users.values.map(\.latest) where !latest.deleted {
      guard let user = users[latest.id] else {
        list.add("user", latest.name, "is unknown, and must be added again")
        continue
      }
      let lacking = missing(latest.groups, from: user.groups)
      list.add("user", user.name, "stays inactive", if: latest.active && !user.isActive)
      list.add("user", user.name, "still \(ending(user.until))", if: user.until != latest.until)
      list.add("user", user.name, "is not in \(lacking.listed)", if: !lacking.isEmpty)
    }
    let enabled = Set(rows.names.filter { !$0.value.latest.disabled }.keys.map(CaselessName.init))
    for name in enabled.intersection(disabledNames) { list.add("user", name.text, "stays disabled") }
    for latest in rows.groups.values.map(\.latest) {
      guard let group = groups[latest.id] else { continue }
      list.add("group", group.name, "still \(ending(group.until))", if: group.until != latest.until)
    }
    return list.sorted
  }

  private func missing(_ names: [String], from others: [String]) -> [String] {
    guard names != others else { return [] }
    let others = Set(others.map(CaselessName.init))
    return names.filter { !others.contains(CaselessName($0)) }
  }

  private func ending(_ time: Int?) -> String {
    time.map { "ends at \(AuditLine.text(ofTime: $0))" } ?? "has no end date"
  }
}

private struct ItemList {
  private var items: [RestoreReport.Item] = []

  var sorted: [RestoreReport.Item] {
    items.sorted { ($0.kind, $0.subject, $0.detail) < ($1.kind, $1.subject, $1.detail) }
  }

  mutating func add(_ kind: String, _ subject: String, _ detail: @autoclosure () -> String, if isTrue: Bool = true) {
    if isTrue { items.append(RestoreReport.Item(kind: kind, subject: subject, detail: detail())) }
  }

  mutating func add(device: String, of user: String, _ detail: @autoclosure () -> String, if isTrue: Bool) {
    add("device", device, "of \(user): \(detail())", if: isTrue)
  }
}

extension [String] {
  fileprivate var listed: String { joined(separator: ", ") }
}
