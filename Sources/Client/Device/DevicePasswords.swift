import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportSecureStore

/// The keys of a device's secure store, with the place where its saved key is put.
struct DevicePasswords: StorePasswords {
  let store: SecureStore
  let keyStorage: KeyStorage

  func status() throws -> StorePasswordStatus { try store.passwordStatus() }
  func follow(_ policy: StorePasswordPolicy?) throws { try store.follow(policy) }
  func changePassword(from old: String, to new: String) throws { try store.changePassword(from: old, to: new) }

  func ensureSavedKey() throws {
    let isAtHand = store.wasUnlockedWithSavedKey && store.hasSavedKey
    if !isAtHand, KeyStorage.key(for: store, mayPrompt: false) == nil { try keyStorage.saveKey(for: store) }
  }

  func escrow(forDevice device: String) throws -> KeyEscrow { try store.escrow(forDevice: device) }
  func useEscrow(at registration: EscrowContact.Registration) throws { try store.useEscrow(at: registration) }
  func escrowContact() throws -> EscrowContact? { try store.escrowContact() }
  func removeKeyPart(ofDevice device: String) throws { try store.removeKeyPart(ofDevice: device) }
  func beginUnlockAttempt() throws -> (text: String, isNew: Bool) { try store.beginUnlockAttempt() }
  func abandonUnlockAttempt(_ text: String) throws { try store.abandonUnlockAttempt(text) }
  func checkRecovery(newPassword: String) throws { try store.checkRecovery(newPassword: newPassword) }

  func reinstate(with parts: RecoveryResponse, password: String?) throws {
    try store.reinstate(lockPart: parts.lockPart, password: password)
  }

  func recover(with parts: RecoveryResponse, newPassword: String) throws {
    guard let recoveryPart = parts.recoveryPart, let policy = parts.policy else { throw DeviceError.malformedResponse }
    try store.recover(lockPart: parts.lockPart, recoveryPart: recoveryPart, policy: policy, newPassword: newPassword)
  }

  func lockout(indicatedBy error: any Error) -> StoreLockout? {
    switch (error as? SecureStoreError)?.policyCause {
    case .needsUnlockKey: .needsUnlockKey
    case .wipedForWrongPasswords: .wiped
    case .passwordRefused, .notRecoverable, nil: nil
    }
  }
}
