package import SallyportDeviceProtocol
package import SallyportPolicy

/// The keys of a device's store, as the password policy governs them. The calls block, and all but `escrow`, `useEscrow`
/// and `ensureSavedKey` work while the store is closed.
package protocol StorePasswords: Sendable {
  func status() throws -> StorePasswordStatus
  func follow(_ policy: StorePasswordPolicy?) throws
  func changePassword(from old: String, to new: String) throws
  /// Puts a saved key in the keyring or the TPM, unless one is there that works.
  func ensureSavedKey() throws

  /// Returns the secrets to leave with the gateway.
  func escrow(forDevice device: String) throws -> KeyEscrow
  /// Prepares for recovery and locks, once the gateway holds the escrow.
  func useEscrow(at registration: EscrowContact.Registration) throws
  func escrowContact() throws -> EscrowContact?
  /// Takes away the part of the key that the gateway holds, if the policy asks for that.
  func removeKeyPart(ofDevice device: String) throws

  /// Returns the text that ties an unlock key to this store, and whether no earlier attempt has used it.
  func beginUnlockAttempt() throws -> (text: String, isNew: Bool)
  func abandonUnlockAttempt(_ text: String) throws
  /// Throws if it is plain without the gateway that a recovery with this new password would fail.
  func checkRecovery(newPassword: String) throws
  /// Ends a lock. The password is nil under a policy that asks for none.
  func reinstate(with parts: RecoveryResponse, password: String?) throws
  func recover(with parts: RecoveryResponse, newPassword: String) throws

  /// Returns what wrong passwords or a lock have done to the store, if a call threw `error` for that reason.
  func lockout(indicatedBy error: any Error) -> StoreLockout?
}

/// A reason why no password opens a store.
package enum StoreLockout: Sendable {
  case needsUnlockKey
  /// The password that has just been tried was the last that the policy allowed.
  case wiped
}
