import SallyportCrypto
package import SallyportPolicy

// What a device does to put the administrator's password policy into effect. See docs/passwords.md.

extension SecureStore {
  /// The number of wrong passwords in a row that would now lock or wipe the store, or nil if there is no such limit.
  public var remainingPasswordAttempts: Int? { knownPasswordStatus.remainingAttempts }

  package func passwordStatus() throws(SecureStoreError) -> StorePasswordStatus {
    try keyFile.state().status
  }

  /// The same, or that of a store without a policy if it can't be read. Whatever opens the store then names the fault.
  package var knownPasswordStatus: StorePasswordStatus { (try? passwordStatus()) ?? StorePasswordStatus() }

  /// Takes up a policy, which needs no password. Without one, the store returns to format 1 if it can.
  package func follow(_ policy: StorePasswordPolicy?) throws(SecureStoreError) {
    let typed = typedPassword
    try keyFile.update { state throws(SecureStoreError) in
      try keyFile.apply(policy, to: &state)
      if let typed, typed.record == state.password { state.checkLength(typed.length) }
    }
  }

  // MARK: The escrow

  /// Returns the secrets that the store leaves with the gateway of this device. They never change.
  package func escrow(forDevice device: String) throws(SecureStoreError) -> KeyEscrow {
    try unlockedStore().keyring.escrow(forDevice: device)
  }

  /// Prepares for recovery and locks, as far as the policy asks for them. The gateway must hold the escrow already.
  package func useEscrow(at registration: EscrowContact.Registration) throws(SecureStoreError) {
    let parts = try escrow(forDevice: registration.device)
    let masterKey = try unlockedStore().keyring.currentMasterKey()
    try keyFile.update { state throws(SecureStoreError) in
      try state.keep(parts, at: registration, masterKey: masterKey)
    }
  }

  package func escrowContact() throws(SecureStoreError) -> EscrowContact? {
    try keyFile.state().escrow?.contact
  }

  /// Takes away the part of the key that this device's gateway holds, if the policy asks for that.
  package func removeKeyPart(ofDevice device: String) throws(SecureStoreError) {
    try keyFile.update { state throws(SecureStoreError) in
      if state.escrow?.contact.registration.device == device { try keyFile.sealRecords(of: &state) }
    }
  }

  // MARK: Unlock keys

  /// Returns the text to send with an unlock key. It is saved first, so that neither a lost answer nor a crash uses up
  /// the key, and it stays the same until the store has been opened.
  package func beginUnlockAttempt() throws(SecureStoreError) -> (text: String, isNew: Bool) {
    let new = randomText(count: 32)
    var text = new
    try keyFile.update {
      text = $0.attempt ?? new
      $0.attempt = text
    }
    return (text, text == new)
  }

  package func abandonUnlockAttempt(_ text: String) throws(SecureStoreError) {
    try keyFile.update { if $0.attempt == text { $0.attempt = nil } }
  }

  /// Throws if it is plain without the gateway that a recovery with this new password would fail.
  package func checkRecovery(newPassword: String) throws(SecureStoreError) {
    let state = try keyFile.state()
    guard state.escrow?.recovery != nil else { throw .notRecoverable }
    guard !newPassword.isEmpty else { throw .passwordRefused("the password is empty") }
    if let rejection = state.policy?.rejection(of: newPassword) { throw .passwordRefused(rejection) }
  }

  package func reinstate(lockPart: String, password: String?) throws(SecureStoreError) {
    try keyFile.reinstate(lockPart: lockPart, password: password)
  }

  package func recover(lockPart: String, recoveryPart: String, policy: StorePasswordPolicy, newPassword: String)
    throws(SecureStoreError)
  {
    try keyFile.recover(lockPart: lockPart, recoveryPart: recoveryPart, policy: policy, password: newPassword)
  }
}
