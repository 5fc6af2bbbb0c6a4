import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy

/// A device's state. The client library's public `Device.State` has the same cases, and describes them.
package enum DeviceState: Sendable {
  case passwordRequired, authorized, idleLocked, offlineLocked, blocked, locked, wiped, notEntitled, expired
}

/// Decides a device's state from the gateway's last view, the user's actions and the time. It does no I/O.
///
/// The first of these that applies is the state:
///
/// 1. `wiped`: the gateway has ordered a wipe, or the store has been erased.
/// 2. `locked`: the gateway has ordered a lock, or the store needs an unlock key.
/// 3. `offlineLocked`: the last contact is too long ago.
/// 4. `passwordRequired` or `idleLocked`: the store needs the password, or a new one.
/// 5. `expired`, `notEntitled` or `blocked`: the gateway refuses the device.
/// 6. `authorized`.
struct DeviceStateMachine {
  /// What the runtime must do to put a state into effect.
  struct Actions: Equatable {
    let state: DeviceState
    let locksStore: Bool
    /// The error that running tasks end with, if they must end.
    let taskError: DeviceError?
  }

  /// How often a connected device records that it is still in contact.
  static let contactInterval: TimeInterval = 60
  /// A clock that is this far behind the last contact has been set back.
  static let clockTolerance: TimeInterval = 86400

  private(set) var contact: GatewayContact?
  /// What the store last said of its password.
  var passwordStatus = StorePasswordStatus()
  /// Why the store could not take the password policy, as on a full disk.
  var policyFailure: String?
  /// Why the password had to be changed when the state was last enforced.
  private var passwordChange: StorePasswordStatus.ChangeReason?
  /// Whether the store has refused to open without an unlock key.
  private var isLockedOut = false
  /// The reason why the store needs the password, or nil if it is open.
  private var storeLock: DeviceState? = .passwordRequired
  private var isErased = false
  /// Whether the gateway has refused the certificate for good.
  private var isRejected = false
  private var lastActivity = Date.distantPast
  private var deviceID: String?
  var compliance = ComplianceState()

  var needsPassword: Bool { storeLock != nil }
  /// Whether the gateway refuses the device until its user has signed in again.
  var needsSignIn: Bool { stateAtGateway == .notEntitled && contact?.view.needsSignIn == true }
  /// Whether the gateway refuses the device because the one that vouched for it has ended.
  var needsActivation: Bool { stateAtGateway == .notEntitled && contact?.view.needsActivation == true }
  var passwordRequirement: PasswordRequirement? { contact.flatMap { PasswordRequirement($0.view) } }

  // MARK: Events

  /// Takes the contact that the store holds, unless a newer view arrived while the store was locked.
  mutating func restore(_ stored: GatewayContact?, of deviceID: String) {
    let isNewer = (stored?.date ?? .distantPast) > (contact?.date ?? .distantPast)
    guard deviceID != self.deviceID || isNewer else { return }
    self.deviceID = deviceID
    contact = stored
    isRejected = false
  }

  mutating func received(_ view: DeviceView, at now: Date) {
    contact = GatewayContact(view: view, date: now)
    // A gateway also reports `expired` to a device whose certificate it will not renew.
    if view.state != .expired { isRejected = false }
    // Another process may have used an unlock key.
    if view.state != .locked { isLockedOut = false }
  }

  /// Counts an open event stream as contact. Returns false if a refresh was missed, as when the machine has slept or
  /// its clock has been set.
  mutating func refreshContact(at now: Date) -> Bool {
    guard let last = contact?.date, abs(now.timeIntervalSince(last)) < 2 * Self.contactInterval else { return false }
    contact?.date = now
    return true
  }

  mutating func certificateRejected() {
    isRejected = true
  }

  mutating func storeUnlocked(at now: Date) {
    storeLock = nil
    isLockedOut = false
    lastActivity = now
  }

  mutating func storeNeedsUnlockKey() {
    isLockedOut = true
  }

  mutating func lockedByUser() {
    storeLock = .passwordRequired
  }

  mutating func delegateLocked() {
    storeLock = storeLock ?? .idleLocked
  }

  mutating func storeErased() {
    isErased = true
  }

  mutating func userActive(at now: Date) {
    if state(at: now) == .authorized { lastActivity = now }
  }

  /// Returns what to do about the state at `now`, or nil if that must wait: a wipe until the store is erased, and a lock
  /// until the store is no longer in use. A lock that the state implies stays until the password is given.
  mutating func enforce(at now: Date, isStoreInUse: Bool) -> Actions? {
    // A clock that has been set back must not postpone the idle lock by as much.
    lastActivity = min(lastActivity, now)
    passwordChange = passwordStatus.changeReason(atUnixTime: Int(now.timeIntervalSince1970))
    if passwordChange != nil { storeLock = .passwordRequired }
    let state = state(at: now)
    guard state != .wiped || isErased else { return nil }
    storeLock = storeLock ?? Self.storeLock(impliedBy: state)
    guard !isStoreInUse || !needsPassword else { return nil }
    return Actions(state: state, locksStore: needsPassword, taskError: errorForRunningTasks(in: state))
  }

  // MARK: Queries

  func state(at now: Date) -> DeviceState {
    if isErased || contact?.view.state == .wiped { return .wiped }
    if contact?.view.state == .locked || isLockedOut { return .locked }
    if let deadline = offlineDeadline, let contact, now >= deadline || now < contact.date - Self.clockTolerance {
      return .offlineLocked
    }
    if let storeLock { return storeLock }
    if let deadline = passwordDeadline, now >= deadline { return .passwordRequired }
    if let deadline = idleDeadline, now >= deadline { return .idleLocked }
    return stateAtGateway
  }

  /// Returns when the state changes if nothing happens.
  func nextDeadline(after now: Date) -> Date? {
    [offlineDeadline, idleDeadline, passwordDeadline].compactMap(\.self).filter { $0 > now }.min()
  }

  /// Returns why no task may start in `state`, or nil if one may.
  func errorForNewTasks(in state: DeviceState) -> DeviceError? {
    switch state {
    case .authorized: nil
    case .passwordRequired: passwordChange.map(DeviceError.passwordChangeRequired) ?? .passwordRequired
    case .idleLocked: .idleLocked
    case .offlineLocked: .offlineTooLong
    case .blocked where contact?.view.state == .userDisabled: .userDisabled
    case .blocked: policyFailure.map(DeviceError.policyNotSaved) ?? compliance.blockError
    case .locked: .locked
    case .wiped: compliance.wipeError
    case .notEntitled where needsActivation: .voucherEnded
    case .notEntitled: needsSignIn ? .signInRequired : .notEntitled(updateURL: contact?.view.updateUrl)
    case .expired: .certificateRejected
    }
  }

  /// Returns why running tasks must end in `state`, or nil if they may continue. As in Dynamics, an idle lock keeps the
  /// user out and lets transfers finish, but does not protect them from a block.
  func errorForRunningTasks(in state: DeviceState) -> DeviceError? {
    errorForNewTasks(in: state == .idleLocked ? stateAtGateway : state)
  }

  /// The gateway's decision, regardless of any lock. A state that a later gateway has added counts as a block.
  private var stateAtGateway: DeviceState {
    if isRejected { return .expired }
    switch contact?.view.state ?? .active {
    case .active, .expired: return compliance.isBlocking || policyFailure != nil ? .blocked : .authorized
    case .notEntitled: return .notEntitled
    default: return .blocked
    }
  }

  private var offlineDeadline: Date? {
    guard let contact, let seconds = contact.view.offlineLock else { return nil }
    return contact.date + Double(seconds)
  }

  private var passwordDeadline: Date? {
    passwordStatus.expiry.map { Date(timeIntervalSince1970: Double($0)) }
  }

  private var idleDeadline: Date? {
    guard !needsPassword, let seconds = contact?.view.idleLock else { return nil }
    return lastActivity + Double(seconds)
  }

  private static func storeLock(impliedBy state: DeviceState) -> DeviceState? {
    switch state {
    case .idleLocked: .idleLocked
    case .offlineLocked, .locked: .passwordRequired
    default: nil
    }
  }
}
