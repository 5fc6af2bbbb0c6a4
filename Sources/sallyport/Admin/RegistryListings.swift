import SallyportDeviceProtocol

/// An access key as the API shows it.
struct ListedAccessKey: Codable, TableRow {
  static let headings = ["ID", "USER", "STATE", "APP", "EXPIRES", "DEVICE", "GROUPS"]

  let id: String
  let user: String
  let groups: [String]
  let app: String?
  let created: String
  let expires: String
  let state: String
  let device: String?
  /// The key itself, which is only in the answer that issues it.
  let accessKey: String?

  var cells: [String?] { [id, user, state, app, expires.withoutFraction, device, groups.joined(separator: ", ")] }
}

/// A device as the API shows it.
struct ListedDevice: Codable, TableRow {
  static let headings = ["ID", "USER", "STATE", "APP", "VERSION", "ACTIVATED", "GROUPS", "MACHINE"]

  let id: String
  let user: String
  let groups: [String]
  let app: String
  let appVersion: String?
  let libraryVersion: String?
  let state: String
  /// The state that the gateway acts on. Nil from a gateway of an earlier release, as is `isUserDisabled`.
  let effectiveState: String?
  let isBlocked: Bool
  let isLocked: Bool
  let isUserDisabled: Bool?
  let isRecoverable: Bool?
  let activated: String
  let certificateExpires: String
  let name: String?
  let os: String?
  let machine: String?
  let vouchedBy: String?
  let refusedBecauseOf: String?
  let ownGroups: [String]?
  let signInBy: String?
  let lastSeen: String?
  let lastAddress: String?

  var cells: [String?] {
    let ownState = ReportedDeviceState(rawValue: state)
    var hiddenStates: [ReportedDeviceState] = []
    if ownState == .blocked, isLocked { hiddenStates.append(.locked) }
    if isUserDisabled == true, ownState == .blocked || ownState == .locked { hiddenStates.append(.userDisabled) }
    let states = ([effectiveState ?? state] + hiddenStates.map(\.rawValue)).joined(separator: ",")
    return [id, user, states, app, appVersion, activated.withoutFraction, groups.joined(separator: ", "), machine]
  }
}

/// An administrative action as the API shows it.
struct ListedAuditEntry: Codable, TableRow {
  static let headings = ["TIME", "ACTOR", "ACTION", "SUBJECT", "DETAIL"]

  let id: String
  let time: String
  let actor: String
  let action: String
  let subject: String?
  let detail: String?

  var cells: [String?] { [time.withoutFraction, actor, action, subject, detail] }
}

extension String {
  /// This UTC time without its fraction of a second, which the registry doesn't keep.
  var withoutFraction: String { utf8.firstIndex(of: UInt8(ascii: ".")).map { self[..<$0] + "Z" } ?? self }
}
