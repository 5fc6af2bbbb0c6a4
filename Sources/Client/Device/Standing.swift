import FoundationEssentials

/// All that decides a device's state. It does no I/O.
struct Standing {
  /// How often a connected device notes that it is.
  static let beat: TimeInterval = 60
  /// A clock that is this far behind the last contact has been set back.
  private static let clockTolerance: TimeInterval = 86400

  private(set) var contact: Contact?
  /// Why the store is locked for want of a password, if it is.
  var lock: Device.State? = .passwordRequired
  var isWiped = false
  /// The gateway has refused the certificate for good.
  var isRejected = false
  var lastActivity = Date()
  private var device: String?

  /// What was heard while the store was locked is not in it, and is newer.
  mutating func takeUp(_ stored: Contact?, of device: String) {
    let isNews = device != self.device || (stored?.date ?? .distantPast) > (contact?.date ?? .distantPast)
    if isNews {
      self.device = device
      contact = stored
      isRejected = false
    }
  }

  mutating func hear(_ view: DeviceView, at now: Date) {
    contact = Contact(view: view, date: now)
    // A gateway also says this much to one whose certificate it will not renew.
    if view.state != "expired" { isRejected = false }
  }

  /// False if beats are missing, as when the machine has slept or its clock has been set.
  mutating func prolongContact(until now: Date) -> Bool {
    guard let last = contact?.date, abs(now.timeIntervalSince(last)) < 2 * Self.beat else { return false }
    contact?.date = now
    return true
  }

  func state(at now: Date) -> Device.State {
    if isWiped || contact?.view.state == "wiped" { return .wiped }
    if contact?.view.state == "locked" { return .locked }
    if let deadline = offlineDeadline, let contact, now >= deadline || now < contact.date - Self.clockTolerance {
      return .offlineLocked
    }
    if let lock { return lock }
    if let deadline = idleDeadline, now >= deadline { return .idleLocked }
    return verdict
  }

  /// When the state changes if nothing happens.
  func nextChange(after now: Date) -> Date? {
    [offlineDeadline, idleDeadline].compactMap(\.self).filter { $0 > now }.min()
  }

  /// As in Dynamics, an idle lock shuts out the user and lets transfers finish. It shields them from no order.
  func objectionToRunningTasks(in state: Device.State) -> ClientError? {
    objection(in: state == .idleLocked ? verdict : state)
  }

  /// Why no task may start in `state`.
  func objection(in state: Device.State) -> ClientError? {
    switch state {
    case .authorized: nil
    case .passwordRequired: ClientError(.passwordRequired, "the device has not been unlocked")
    case .idleLocked: ClientError(.passwordRequired, "the device has locked itself after going unused")
    case .offlineLocked:
      ClientError(.offlineTooLong, "the device has been offline too long, and must reach its gateway")
    case .blocked where contact?.view.state == "user_disabled":
      ClientError(.userDisabled, "the user's account is disabled")
    case .blocked: ClientError(.deviceBlocked, "an administrator has blocked this device")
    case .locked: ClientError(.deviceLocked, "an administrator has locked this device, and can issue an unlock key")
    case .wiped: ClientError(.deviceWiped, "an administrator has wiped this device")
    case .notEntitled:
      ClientError(
        .notEntitled,
        contact?.view.updateUrl.map { "this version may not be used; see \($0)" }
          ?? "the user may not use this app, or this version of it")
    case .expired:
      ClientError(.unauthenticated, "the gateway no longer takes this device's certificate; activate it again")
    }
  }

  /// The gateway's, whatever the locks.
  private var verdict: Device.State {
    if isRejected { return .expired }
    switch contact?.view.state {
    case "active", "expired", nil: return .authorized
    case "not_entitled": return .notEntitled
    default: return .blocked
    }
  }

  private var offlineDeadline: Date? {
    contact.flatMap { contact in contact.view.offlineLock.map { contact.date + Double($0) } }
  }
  private var idleDeadline: Date? { lock == nil ? contact?.view.idleLock.map { lastActivity + Double($0) } : nil }
}

extension Device.State {
  /// The lock that it puts on the store, which stays until the password is given.
  var lockLeft: Device.State? {
    switch self {
    case .idleLocked: .idleLocked
    case .offlineLocked, .locked: .passwordRequired
    default: nil
    }
  }
}
