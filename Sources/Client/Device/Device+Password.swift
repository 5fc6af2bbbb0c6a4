public import FoundationEssentials
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportSecureStore

// The store's password under the administrator's policy. See docs/passwords.md.

extension Device {
  /// Asks a gateway for its policy, so that an app knows which password to ask for, if any, before it enrols.
  /// - Returns: The policy, or nil if there is none.
  /// - Throws: `ClientError`: `gatewayUnreachable` or `gatewayUntrusted`.
  public static func passwordPolicy(of gateway: Gateway) async throws -> PasswordPolicy? {
    try await mapDeviceError {
      let client = GatewayClient(to: gateway, as: nil, simulator: gateway.simulator)
      defer { client.close() }
      return try await client.passwordPolicy().map(PasswordPolicy.init)
    }
  }

  /// The policy that the device last heard of, or nil if there is none. It is known before `unlock`.
  public var passwordPolicy: PasswordPolicy? { passwordStatus.policy.map(PasswordPolicy.init) }
  /// Whether the store has a password. One that was made under a policy of no password has none.
  public var hasPassword: Bool { passwordStatus.hasPassword }
  /// When the password becomes too old, or nil if it never does.
  public var passwordExpires: Date? { passwordStatus.expiry.map { Date(timeIntervalSince1970: Double($0)) } }
  /// Whether the device stays locked until `changePassword`, or without a password `setPassword`, has succeeded.
  public var needsNewPassword: Bool {
    passwordStatus.changeReason(atUnixTime: Int(access.clock.date.timeIntervalSince1970)) != nil
  }

  /// Changes the store's password, and unlocks a device that waits for it.
  /// - Throws: `ClientError` with the code `passwordRefused` if the policy refuses the new one. Otherwise what `unlock` throws.
  public func changePassword(from old: String, to new: String) async throws {
    try await mapDeviceError { try await access.runtime.changePassword(from: old, to: new) }
    cookies.scheduleRotations()
  }

  /// Gives a password to a store that has none, and unlocks a device that waits for it.
  /// - Throws: `ClientError`: `passwordRefused`, `badRequest` if there is a password already, or what
  ///   `authorizeAutonomously` throws.
  public func setPassword(_ password: String) async throws {
    guard !hasPassword else { throw ClientError(.badRequest, "the store has a password already, so change that") }
    try await changePassword(from: savedKey(), to: password)
  }

  /// Replaces a forgotten password, lifts any lock, and unlocks the device. Nothing in the store is lost.
  ///
  /// A call that fails can be made again with the same key, until that expires or the administrator issues another.
  /// - Parameters:
  ///   - unlockKey: The key from the administrator.
  ///   - newPassword: The password from now on.
  /// - Throws: `ClientError`: `passwordRefused`; `refused` for a wrong key, or if the policy allows no recovery;
  ///   `deviceBlocked`, `deviceWiped`, `userDisabled` or `gatewayUnreachable`.
  public func recover(unlockKey: String, newPassword: String) async throws {
    try await mapDeviceError { try await access.runtime.recover(unlockKey: unlockKey, newPassword: newPassword) }
    cookies.scheduleRotations()
  }

  // MARK: Without the user

  /// Whether `authorizeAutonomously` can be used: the policy asks for no password or allows background authorisation,
  /// and the device has saved a key for it.
  public var canAuthorizeAutonomously: Bool { passwordStatus.policy?.keepsSavedKey == true && store.hasSavedKey }

  /// Whether the device was opened for work in the background, so that the app must show nothing until `unlock` has succeeded.
  public var isAuthorizedInBackground: Bool {
    store.isUnlocked && store.wasUnlockedWithSavedKey && passwordStatus.policy?.wantsPasswordInForeground == true
  }

  /// Does what `unlock` does, with the key that the device has saved in the keyring or the TPM.
  /// - Parameter unlockKey: The administrator's key, if the state is `locked` and the policy asks for no password.
  /// - Throws: `ClientError`: `passwordRequired` if the policy doesn't allow it, or `keyStorageUnavailable`. Otherwise
  ///   what `unlock` throws.
  public func authorizeAutonomously(unlockKey: String? = nil) async throws {
    let status = try store.passwordStatus()
    let isAllowed = unlockKey == nil ? status.policy?.keepsSavedKey : status.policy?.isPasswordless
    guard isAllowed == true || !status.hasPassword else {
      throw ClientError(.passwordRequired, "the administrator demands the store's password for this")
    }
    if unlockKey == nil, state == .authorized, !status.needsUnlockKey { return }
    let isKeyUsed = try await mapDeviceError { [access] in
      guard let unlockKey else { return false }
      return try await access.runtime.reinstateStore(unlockKey: unlockKey, password: nil)
    }
    try await unlock(password: savedKey(), unlockKey: isKeyUsed ? nil : unlockKey)
  }

  private var passwordStatus: StorePasswordStatus { store.knownPasswordStatus }

  /// Fetches the saved key from the keyring or the TPM.
  private func savedKey() async throws -> String {
    // A lock has sealed the key's record, and the gateway may have a wipe for the device.
    if passwordStatus.needsUnlockKey {
      try await mapDeviceError { [access] in try await access.runtime.followLockout() }
    }
    guard let key = try await blocking({ [store] in KeyStorage.key(for: store, mayPrompt: true) }) else {
      throw ClientError(.keyStorageUnavailable, "neither the keyring nor a TPM gives a key that opens the store")
    }
    return key
  }
}

extension GatewayClient {
  /// Asks for the password policy. A gateway of the first release has none.
  func passwordPolicy() async throws -> StorePasswordPolicy? {
    do {
      return try await GatewayTransport(self).call(.storePassword, returning: StorePasswordResponse.self).policy
    } catch let error as ClientError where error.gatewayStatus == 404 {
      return nil
    }
  }
}
