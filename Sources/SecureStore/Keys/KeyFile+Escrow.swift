import SallyportCrypto
import SallyportPolicy

// The parts of the key that a gateway holds: taking one away at a lock, and using them after an unlock key.

extension KeyFile {
  /// Seals the records of the password and the saved key, and erases the part that opens them. It does nothing unless
  /// the state has such a part. The caller holds the folder's lock, and `update` then erases the saved key's own file.
  func sealRecords(of state: inout KeyState) throws(SecureStoreError) {
    guard let part = state.escrow?.lockPart, state.sealed == nil else { return }
    func seal(_ record: KeyRecord) throws(SecureStoreError) -> SealedRecord { try SealedRecord(record, under: part) }
    state.sealed = try KeyState.SealedRecords(password: state.password.map(seal), savedKey: savedKeyRecord().map(seal))
    state.password = nil
    // These are made again after the next unlock.
    state.delegations = nil
    state.escrow?.lockPart = nil
  }

  /// Ends a lock with the gateway's part. A store that has a password stays locked unless that is right, or the policy
  /// asks for none.
  func reinstate(lockPart: String, password: String?) throws(SecureStoreError) {
    let seen = try state()
    guard seen.needsUnlockKey else { return }
    if let record = try seen.sealed?.password?.opened(with: lockPart) ?? seen.password {
      if let password {
        _ = try countingFailure(of: password, against: record, under: seen)
      } else if seen.policy?.isPasswordless != true {
        throw SecureStoreError(.wrongPassword, "lifting a lock takes the store's password")
      }
    }
    try update { state throws(SecureStoreError) in
      // Too many wrong passwords have ended the attempt meanwhile.
      guard state.attempt == seen.attempt || !state.needsUnlockKey else { throw .needsUnlockKey }
      try unsealRecords(of: &state, with: lockPart)
      state.admit()
    }
  }

  /// Replaces a forgotten password, and ends any lock.
  /// - Parameters:
  ///   - lockPart: The gateway's part that opens sealed records.
  ///   - recoveryPart: Its part that opens the recovery record.
  ///   - policy: The gateway's present policy, which a closed store may not have heard of.
  ///   - password: The new password.
  /// - Throws: An error whose cause is `passwordRefused`, after which only the policy has changed.
  func recover(lockPart: String, recoveryPart: String, policy: StorePasswordPolicy, password: String)
    throws(SecureStoreError)
  {
    try update { state throws(SecureStoreError) in try apply(policy, to: &state) }
    var seen = try state()
    guard let escrow = seen.escrow, let recovery = escrow.recovery else { throw .notRecoverable }
    guard let masterKey = try? recovery.masterKey(password: recoveryPart + escrow.contact.secret) else {
      throw .foreignKeyPart
    }
    seen.password = try seen.sealed?.password?.opened(with: lockPart) ?? seen.password
    let (record, history) = try prepare(password, wrapping: masterKey, under: seen, old: nil)
    try update { state throws(SecureStoreError) in
      try unsealRecords(of: &state, with: lockPart)
      state.setPassword(record, history: history, atUnixTime: unixTime)
    }
    if !seen.hasPassword { try removeSavedKeyUnlessKept() }
  }

  /// Puts the sealed records back. The saved key's file comes first, since it counts for nothing until the state is written.
  private func unsealRecords(of state: inout KeyState, with part: String) throws(SecureStoreError) {
    guard let sealed = state.sealed else { return }
    state.password = try sealed.password?.opened(with: part)
    if let record = try sealed.savedKey?.opened(with: part) { try writeSavedKey(record) }
    if state.policy?.lockRemovesKey == true { state.escrow?.lockPart = part }
    state.sealed = nil
  }
}

extension KeyState {
  /// Keeps what the policy needs of an escrow that the gateway holds.
  mutating func keep(_ parts: KeyEscrow, at registration: EscrowContact.Registration, masterKey: SecretBytes)
    throws(SecureStoreError)
  {
    guard let policy, policy.needsEscrow, !needsUnlockKey else { return }
    let earlier = escrow?.contact.secret == parts.secret ? escrow?.recovery : nil
    var new = Escrow(contact: EscrowContact(registration: registration, secret: parts.secret))
    if policy.lockRemovesKey { new.lockPart = parts.lockPart }
    if policy.allowsRecovery {
      new.recovery =
        if let earlier { earlier } else {
          try KeyRecord(wrapping: masterKey, password: parts.recoveryPart + parts.secret, cost: .minimal)
        }
    }
    escrow = new
  }
}
