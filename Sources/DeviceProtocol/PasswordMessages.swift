package import SallyportPolicy

// The JSON bodies of the endpoints that serve a store's password. `escrow` takes a `KeyEscrow`.

/// The response to `storePassword`.
package struct StorePasswordResponse: Codable, Equatable, Sendable {
  /// The outcome with which `activate` refuses a device that has yet to hold its password against the policy.
  package static let uncheckedOutcome = "password_unchecked"

  package let policy: StorePasswordPolicy?

  package init(policy: StorePasswordPolicy?) {
    self.policy = policy
  }
}

/// The body of `recover`, which trades an unlock key for the gateway's parts of a store's key.
package struct RecoveryRequest: Codable, Equatable, Sendable {
  package let device: String
  /// The `secret` of the device's `KeyEscrow`.
  package let secret: String
  package let unlockKey: String
  /// A random text. Once the unlock key has been used, it works only with the same one.
  package let attempt: String
  package let forgotPassword: Bool
  /// The machine as it is now, since a device that a compliance rule has blocked can report an upgrade in no other way.
  package var claims: DeviceClaims?

  package init(device: String, secret: String, unlockKey: String, attempt: String, forgotPassword: Bool) {
    self.device = device
    self.secret = secret
    self.unlockKey = unlockKey
    self.attempt = attempt
    self.forgotPassword = forgotPassword
  }
}

/// The response to `recover`.
package struct RecoveryResponse: Codable, Equatable, Sendable {
  package let lockPart: String
  /// These two are sent only for a forgotten password.
  package let recoveryPart: String?
  package let policy: StorePasswordPolicy?

  package init(lockPart: String, recoveryPart: String?, policy: StorePasswordPolicy?) {
    self.lockPart = lockPart
    self.recoveryPart = recoveryPart
    self.policy = policy
  }
}

/// The body of `lockout`, by which a device that can't open its store says so.
package struct LockoutReport: Codable, Equatable, Sendable {
  package let device: String
  /// The `secret` of the device's `KeyEscrow`.
  package let secret: String
  /// Whether the store has been erased, and does not just need an unlock key.
  package let isWiped: Bool

  package init(device: String, secret: String, isWiped: Bool) {
    self.device = device
    self.secret = secret
    self.isWiped = isWiped
  }
}

/// The response to `lockout`.
package struct LockoutResponse: Codable, Equatable, Sendable {
  /// Whether the device is to erase its store.
  package let mustWipe: Bool

  package init(mustWipe: Bool) {
    self.mustWipe = mustWipe
  }
}
