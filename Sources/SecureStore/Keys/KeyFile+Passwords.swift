import FoundationEssentials
import SallyportCrypto
import SallyportPolicy

// Trying and changing a password, under the store's policy. scrypt runs outside the folder's lock, and its result counts
// only if the state still allows it afterwards, so tries that run in parallel can't exceed the limit.

extension KeyFile {
  /// The time in seconds since 1970, which a simulation sets for its own stores.
  var unixTime: Int { Int((simulation?.date ?? Date()).timeIntervalSince1970) }

  /// Returns the master key, and the record that the password has opened.
  func open(password: String) throws(SecureStoreError) -> (masterKey: SecretBytes, record: KeyRecord) {
    let state = try state()
    guard !state.needsUnlockKey else { throw .needsUnlockKey }
    guard let record = state.password else {
      throw SecureStoreError(.wrongPassword, "the store has no password, and opens with its saved key")
    }
    let masterKey = try countingFailure(of: password, against: record, under: state)
    guard state.policy != nil else { return (masterKey, record) }
    var admitted = state
    admitted.admit()
    admitted.checkLength(password.count)
    // A store on a read-only disk still opens, unless its tries are counted.
    if state.maxAttempts == nil, (try? stateFiles.checkWritable()) == nil || admitted == state {
      return (masterKey, record)
    }
    try update { state throws(SecureStoreError) in
      guard !state.needsUnlockKey else { throw .needsUnlockKey }
      state.admit()
      if state.password == record { state.checkLength(password.count) }
    }
    return (masterKey, record)
  }

  /// Unwraps the master key. A wrong password is counted before it is reported, and may lock or wipe the store.
  func countingFailure(of password: String, against record: KeyRecord, under seen: KeyState)
    throws(SecureStoreError) -> SecretBytes
  {
    // A saved key that has just been replaced or revoked is no guess.
    guard seen.maxAttempts != nil, !SecureStore.hasFormOfSavedKey(password) else {
      return try record.masterKey(password: password)
    }
    try stateFiles.checkWritable()
    do { return try record.masterKey(password: password) } catch {
      throw error.kind == .wrongPassword ? try countFailure(since: seen) : error
    }
  }

  func changePassword(from old: String, to new: String) throws(SecureStoreError) {
    let state = try state()
    if !state.hasPassword, let masterKey = masterKey(savedKey: old) {
      return try setPassword(new, masterKey: masterKey, replacing: nil, old: nil)
    }
    let (masterKey, record) = try open(password: old)
    try setPassword(new, masterKey: masterKey, replacing: record, old: old)
  }

  /// Returns the record and the history that a new password gives, or throws if the policy refuses it.
  /// - Parameters:
  ///   - password: The new password.
  ///   - masterKey: The key to wrap.
  ///   - state: The state that has the policy and the history.
  ///   - old: The present password, unless it has been forgotten.
  /// - Returns: What `KeyState.setPassword` takes.
  /// - Throws: An error whose cause is `passwordRefused`.
  func prepare(_ password: String, wrapping masterKey: SecretBytes, under state: KeyState, old: String?)
    throws(SecureStoreError) -> (record: KeyRecord, history: [Data])
  {
    if let rejection = state.policy?.rejection(of: password) { throw .passwordRefused(rejection) }
    let record = try KeyRecord(wrapping: masterKey, password: password, cost: .standard, isSimulated: simulation != nil)
    let isForced = state.status.changeReason(atUnixTime: unixTime) != nil
    guard state.historyCount > 0 || isForced else { return (record, []) }
    let isUnchanged = old.map { $0 == password } ?? ((try? state.password?.masterKey(password: password)) != nil)
    guard !isUnchanged else { throw .passwordRefused("the new password must differ from the present one") }
    guard state.historyCount > 0 else { return (record, []) }

    let keyring = Keyring(masterKey: masterKey)
    var history = state.history
    // The policy may have come after the present password.
    if history.isEmpty, let old { history = [try keyring.historyDigest(of: old, isSimulated: simulation != nil)] }
    let digest = try keyring.historyDigest(of: password, isSimulated: simulation != nil)
    guard !history.contains(digest) else {
      throw .passwordRefused("the new password must differ from the last \(state.historyCount)")
    }
    return (record, history + [digest])
  }

  private func setPassword(_ password: String, masterKey: SecretBytes, replacing current: KeyRecord?, old: String?)
    throws(SecureStoreError)
  {
    let (record, history) = try prepare(password, wrapping: masterKey, under: state(), old: old)
    try update { state throws(SecureStoreError) in
      guard !state.needsUnlockKey else { throw .needsUnlockKey }
      guard state.password == current else {
        throw SecureStoreError(.wrongPassword, "the password has just been changed by another process")
      }
      state.setPassword(record, history: history, atUnixTime: unixTime)
    }
    if current == nil { try removeSavedKeyUnlessKept() }
  }

  /// Revokes the saved key of a store that has just been given its first password, unless the policy keeps one.
  func removeSavedKeyUnlessKept() throws(SecureStoreError) {
    if try state().policy?.keepsSavedKey != true { try removeSavedKey() }
  }

  /// Changes the state's policy, and revokes a saved key that only the earlier one allowed. The caller holds the folder's lock.
  func apply(_ policy: StorePasswordPolicy?, to state: inout KeyState) throws(SecureStoreError) {
    if state.policy?.keepsSavedKey == true, policy?.keepsSavedKey != true, state.hasPassword {
      try removeSavedKey(sealedIn: &state)
    }
    state.follow(policy, atUnixTime: unixTime)
  }

  /// Counts a wrong password, and returns the error to report.
  private func countFailure(since seen: KeyState) throws(SecureStoreError) -> SecureStoreError {
    var remaining: Int?
    var wipes = false
    try update { state throws(SecureStoreError) in
      guard state.needsUnlockKey == seen.needsUnlockKey else { throw .needsUnlockKey }
      guard let before = state.status.remainingAttempts else { return }
      remaining = before - 1
      wipes = state.policy?.wipesAfterMaxAttempts == true
      guard before == 1 else {
        state.failures += 1
        return
      }
      state.failures = 0
      state.attempt = nil
      // This also holds if the process is killed before the wipe.
      state.isLockedOut = true
      try sealRecords(of: &state)
    }
    guard let remaining else { return .wrongPassword }
    let outcome = wipes ? "wiped" : "locked"
    guard remaining == 0 else {
      let tries = remaining == 1 ? "1 more wrong try" : "\(remaining) more wrong tries"
      return SecureStoreError(.wrongPassword, "the password is wrong, and the store is \(outcome) after \(tries)")
    }
    guard wipes else { return .needsUnlockKey }
    try wipe()
    return .wipedForWrongPasswords
  }
}
