/// An access key as the API shows it.
struct AccessKeyEntry: Codable, TableRow {
  static let headings: [String] = ["ID", "USER", "STATE", "APP", "EXPIRES", "DEVICE", "GROUPS"]

  let id: String
  let user: String
  let groups: [String]
  let app: String?
  let created: String
  let expires: String
  let state: String
  let device: String?
  /// Only in the answer that issues it.
  let accessKey: String?

  var cells: [String?] { [id, user, state, app, expires.toTheSecond, device, groups.joined(separator: ", ")] }
}

/// A device as the API shows it.
struct DeviceEntry: Codable, TableRow {
  static let headings: [String] = ["ID", "USER", "STATE", "APP", "VERSION", "ACTIVATED", "GROUPS"]

  let id: String
  let user: String
  let groups: [String]
  let app: String
  let appVersion: String?
  let libraryVersion: String?
  let state: String
  /// Nil from a gateway of an earlier release, as is `isUserDisabled`.
  let effectiveState: String?
  let isBlocked: Bool
  let isLocked: Bool
  let isUserDisabled: Bool?
  let activated: String
  let certificateExpires: String

  var cells: [String?] {
    var states = effectiveState ?? state
    if state == "blocked", isLocked { states += ",locked" }
    if isUserDisabled == true, ["blocked", "locked"].contains(state) { states += ",user_disabled" }
    return [id, user, states, app, appVersion, activated.toTheSecond, groups.joined(separator: ", ")]
  }
}

/// An administrative action as the API shows it.
struct AuditEntry: Codable, TableRow {
  static let headings: [String] = ["TIME", "ACTOR", "ACTION", "SUBJECT", "DETAIL"]

  let id: String
  let time: String
  let actor: String
  let action: String
  let subject: String?
  let detail: String?

  var cells: [String?] { [time.toTheSecond, actor, action, subject, detail] }
}

extension String {
  /// Of a time in UTC, whose fraction the registry doesn't keep.
  var toTheSecond: String { firstIndex(of: ".").map { self[..<$0] + "Z" } ?? self }
}
