import SallyportDeviceProtocol
import SallyportPolicy

@testable import SallyportDeviceCore

/// The keys of a store under no password policy. Policies are tested on real stores, in Tests/Testing.
struct UngovernedPasswords: StorePasswords {
  struct Unexpected: Error {}

  func status() -> StorePasswordStatus { StorePasswordStatus() }
  func escrowContact() -> EscrowContact? { nil }
  func lockout(indicatedBy error: any Error) -> StoreLockout? { nil }

  func follow(_ policy: StorePasswordPolicy?) throws { throw Unexpected() }
  func changePassword(from old: String, to new: String) throws { throw Unexpected() }
  func ensureSavedKey() throws { throw Unexpected() }
  func escrow(forDevice device: String) throws -> KeyEscrow { throw Unexpected() }
  func useEscrow(at registration: EscrowContact.Registration) throws { throw Unexpected() }
  func removeKeyPart(ofDevice device: String) throws { throw Unexpected() }
  func beginUnlockAttempt() throws -> (text: String, isNew: Bool) { throw Unexpected() }
  func abandonUnlockAttempt(_ text: String) throws { throw Unexpected() }
  func checkRecovery(newPassword: String) throws { throw Unexpected() }
  func reinstate(with parts: RecoveryResponse, password: String?) throws { throw Unexpected() }
  func recover(with parts: RecoveryResponse, newPassword: String) throws { throw Unexpected() }
}
