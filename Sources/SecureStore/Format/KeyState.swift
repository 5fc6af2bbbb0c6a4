import FoundationEssentials
import SallyportPolicy

/// A store's wrapped keys, with the policy that governs them. Format 2 keeps it as JSON, so its members keep their
/// names. Format 1 has only `password`.
struct KeyState: Codable, Equatable {
  /// The store's side of what it has left with its gateway.
  struct Escrow: Codable, Equatable {
    var contact: EscrowContact
    /// The part of the key that a lock takes away, if the policy asks for that.
    var lockPart: String?
    /// The master key, wrapped under the recovery part and the device's secret, if the policy allows recovery.
    var recovery: KeyRecord?
  }

  /// The records that a lock has sealed under the part which it then erased.
  struct SealedRecords: Codable, Equatable {
    let password: SealedRecord?
    var savedKey: SealedRecord?
  }

  /// The master key, wrapped under the password. It is nil if there is no password, or if it is in `sealed`.
  var password: KeyRecord?
  var policy: StorePasswordPolicy?
  /// When the password was set, or when a policy first governed it, in seconds since 1970.
  var passwordTime = 0
  /// A minimum length that the password was found to miss. The length itself would help somebody who guesses.
  var missedLength: Int?
  /// The policy's `changeOrder` when the password was set.
  var fulfilledOrder: Int?
  /// The digests of the latest passwords, oldest first. Only the master key gives their salt.
  var history: [Data] = []
  /// The number of wrong passwords since the last right one, or the last lockout.
  var failures = 0
  var isLockedOut = false
  var escrow: Escrow?
  var sealed: SealedRecords?
  /// The random text that was sent with an unlock key. The gateway takes a used key again only with the same text.
  var attempt: String?
  /// The master key, wrapped under a key from each app that may unlock the store. It is nil if there is none.
  var delegations: [Delegation]?

  init(password: KeyRecord?) {
    self.password = password
  }

  var hasPassword: Bool { password != nil || sealed?.password != nil }
  var needsUnlockKey: Bool { isLockedOut || sealed != nil }

  /// The record of format 1, if that format can say all that matters.
  var formatOneRecord: KeyRecord? { policy == nil && delegations == nil && !needsUnlockKey ? password : nil }

  /// The limit on wrong passwords. A lockout is only safe once the gateway can lift it.
  var maxAttempts: Int? {
    policy?.wipesAfterMaxAttempts == true || escrow != nil ? policy?.maxAttempts : nil
  }

  var status: StorePasswordStatus {
    var status = StorePasswordStatus()
    status.policy = policy
    status.hasPassword = hasPassword
    status.needsUnlockKey = needsUnlockKey
    status.hasPendingUnlock = attempt != nil
    status.remainingAttempts = maxAttempts.map { max(1, $0.clampedSum(with: -max(0, failures))) }
    guard policy?.isPasswordless != true else { return status }
    status.expiry = policy?.maxAge?.clampedSum(with: passwordTime)
    if !hasPassword {
      status.pendingChange = .missing
    } else if let missedLength, let minLength = policy?.minLength, minLength >= missedLength {
      status.pendingChange = .tooShort
    } else if let order = policy?.changeOrder, order != fulfilledOrder {
      status.pendingChange = .ordered
    }
    return status
  }

  /// Takes up a policy, and drops what that no longer asks for.
  mutating func follow(_ new: StorePasswordPolicy?, atUnixTime now: Int) {
    // A time that lies in the future was taken from a clock which has since been set back.
    passwordTime = policy == nil ? now : min(passwordTime, now)
    policy = new
    history = history.suffix(historyCount)
    if new?.maxAttempts == nil { failures = 0 }
    if new?.allowsRecovery != true { escrow?.recovery = nil }
    if new?.lockRemovesKey != true { escrow?.lockPart = nil }
    if new?.needsEscrow != true, !needsUnlockKey { escrow = nil }
  }

  /// Holds the length of the right password against the policy.
  mutating func checkLength(_ length: Int) {
    missedLength = (policy?.minLength).flatMap { length < $0 ? $0 : nil }
  }

  /// Ends a lockout, and what led to it.
  mutating func admit() {
    failures = 0
    isLockedOut = false
    attempt = nil
  }

  mutating func setPassword(_ record: KeyRecord, history digests: [Data], atUnixTime now: Int) {
    password = record
    passwordTime = now
    missedLength = nil
    fulfilledOrder = policy?.changeOrder
    history = digests.suffix(historyCount)
    admit()
  }

  var historyCount: Int { min(max(0, policy?.history ?? 0), StorePasswordPolicy.historyLimit) }
}

extension Int {
  /// Adds without trapping, since the numbers come from a file or a gateway.
  fileprivate func clampedSum(with other: Int) -> Int {
    let (sum, overflows) = addingReportingOverflow(other)
    return overflows ? (other > 0 ? .max : .min) : sum
  }
}

extension KeyRecord: Codable {
  init(from decoder: any Decoder) throws {
    let bytes = try Array(decoder.singleValueContainer().decode(Data.self))
    try self.init(parsing: bytes.span)
  }

  func encode(to encoder: any Encoder) throws {
    var container = encoder.singleValueContainer()
    try container.encode(Data(bytes))
  }
}
