/// The administrator's rules for the password of a device's store, from `registry.store_password`.
///
/// It is sent to devices and kept in their stores as JSON, so its members keep their names, and a new one is optional.
package struct StorePasswordPolicy: Codable, Equatable, Sendable {
  /// The most earlier passwords that a store remembers.
  package static let historyLimit = 24

  /// True if the user must type the password, false if they need none, and nil if that is left to them.
  package var isRequired: Bool?
  /// The fewest characters that a password may have.
  package var minLength: Int?
  /// How many of the latest passwords, the present one included, may not be chosen again.
  package var history: Int?
  /// The seconds after which a password must be changed.
  package var maxAge: Int?
  /// The number of wrong passwords in a row that locks or wipes the store.
  package var maxAttempts: Int?
  package var wipesAfterMaxAttempts = false
  /// Whether an unlock key can replace a forgotten password.
  package var allowsRecovery = false
  /// Whether a saved key may open the store for work in the background, although the user needs a password.
  package var allowsBackground = false
  /// Whether a lock takes away a part of the key, which only the gateway can give back.
  package var lockRemovesKey = false
  /// The mark of the last order to change this one device's password. Only its equality with another matters.
  package var changeOrder: Int?

  package init() {}

  package var isPasswordless: Bool { isRequired == false }
  /// Whether the device keeps a saved key in the keyring or the TPM by itself.
  package var keepsSavedKey: Bool { isPasswordless || allowsBackground }
  /// Whether the saved key serves only work in the background.
  package var wantsPasswordInForeground: Bool { allowsBackground && !isPasswordless }
  /// Whether the device must be able to reach the gateway without opening its store.
  package var needsEscrow: Bool { allowsRecovery || lockRemovesKey || maxAttempts != nil }

  /// Returns why a password is too short, or nil if it is not. Characters are counted as a person sees them.
  package func rejection(of password: String) -> String? {
    guard let minLength, password.count < minLength else { return nil }
    return "the password must have at least \(minLength) characters"
  }
}

/// What a store says about its password. It can be read without that.
package struct StorePasswordStatus: Equatable, Sendable {
  /// Why a password must be changed.
  package enum ChangeReason: Sendable {
    /// The store has none, and the policy no longer allows that.
    case missing
    case tooShort
    case ordered
    case tooOld
  }

  package var policy: StorePasswordPolicy?
  package var hasPassword = true
  /// The reason why it must be changed now, whatever its age.
  package var pendingChange: ChangeReason?
  /// When it becomes too old, in seconds since 1970.
  package var expiry: Int?
  /// The number of wrong passwords that would lock or wipe the store, or nil if none would.
  package var remainingAttempts: Int?
  /// Whether no password opens the store until an unlock key has been given.
  package var needsUnlockKey = false
  /// Whether an unlock key has been sent, and has not opened the store yet.
  package var hasPendingUnlock = false

  package init() {}

  package func changeReason(atUnixTime now: Int) -> ChangeReason? {
    pendingChange ?? (now >= expiry ?? .max ? .tooOld : nil)
  }
}

/// The secrets that a device leaves with its gateway. All are derived from the store's master key, which they don't
/// reveal. Without the store's folder they open nothing.
package struct KeyEscrow: Codable, Equatable, Sendable {
  /// The number of hexadecimal digits in each.
  package static let length = 64

  /// What the device proves itself with while its store is closed. The gateway keeps only its hash.
  package let secret: String
  /// The part of the key that a lock takes away.
  package let lockPart: String
  /// The part of the key that, with `secret`, stands in for a forgotten password. The device does not keep it.
  package let recoveryPart: String

  package init(secret: String, lockPart: String, recoveryPart: String) {
    self.secret = secret
    self.lockPart = lockPart
    self.recoveryPart = recoveryPart
  }
}

/// What a device needs to call its gateway while its store is closed. The store keeps it unencrypted.
package struct EscrowContact: Codable, Equatable, Sendable {
  /// A device's gateways, and its id there.
  package struct Registration: Codable, Equatable, Sendable {
    package let device: String
    package let gateways: [String]
    /// The CAs that vouch for the gateways, in PEM form.
    package let authorities: String
    package let trustsSystem: Bool

    package init(device: String, gateways: [String], authorities: String, trustsSystem: Bool) {
      self.device = device
      self.gateways = gateways
      self.authorities = authorities
      self.trustsSystem = trustsSystem
    }
  }

  package let registration: Registration
  package let secret: String

  package init(registration: Registration, secret: String) {
    self.registration = registration
    self.secret = secret
  }
}
