package import SallyportPolicy

/// The administrator's rules for a store's password, for an app to show. The library enforces them.
public struct PasswordPolicy: Sendable, Equatable {
  /// True if the user must type a password, false if they need none, and nil if the administrator has not said.
  public var isRequired: Bool?
  /// The fewest characters that a password may have.
  public var minimumLength: Int?
  /// How many of the latest passwords, the present one included, may not be chosen again.
  public var historyCount: Int?
  /// How long a password lasts.
  public var maximumAge: Duration?
  /// The number of wrong passwords in a row that locks or wipes the store.
  public var maximumAttempts: Int?
  /// Whether that number wipes the store, and does not lock it.
  public var wipesAfterMaximumAttempts = false
  /// Whether `Device.recover` can replace a forgotten password.
  public var allowsRecovery = false
  /// Whether `Device.authorizeAutonomously` works although the user needs a password.
  public var allowsBackgroundAuthorization = false
  /// Whether a lock takes away a part of the store's key, so that the password alone opens nothing.
  public var lockRemovesKey = false

  /// Makes a policy that asks for nothing, such as for a `Simulation` to fill in.
  public init() {}

  /// Returns a sentence that says why a password is too short, or nil if it is not. Only the store knows its history.
  public func rejection(of password: String) -> String? {
    stored.rejection(of: password)
  }
}

extension PasswordPolicy {
  init(_ policy: StorePasswordPolicy) {
    isRequired = policy.isRequired
    minimumLength = policy.minLength
    historyCount = policy.history
    maximumAge = policy.maxAge.map { .seconds($0) }
    maximumAttempts = policy.maxAttempts
    wipesAfterMaximumAttempts = policy.wipesAfterMaxAttempts
    allowsRecovery = policy.allowsRecovery
    allowsBackgroundAuthorization = policy.allowsBackground
    lockRemovesKey = policy.lockRemovesKey
  }

  /// The policy as a gateway sends it.
  package var stored: StorePasswordPolicy {
    var policy = StorePasswordPolicy()
    policy.isRequired = isRequired
    policy.minLength = minimumLength
    policy.history = historyCount
    policy.maxAge = maximumAge.map { Int($0.components.seconds) }
    policy.maxAttempts = maximumAttempts
    policy.wipesAfterMaxAttempts = wipesAfterMaximumAttempts
    policy.allowsRecovery = allowsRecovery
    policy.allowsBackground = allowsBackgroundAuthorization
    policy.lockRemovesKey = lockRemovesKey
    return policy
  }
}
