import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy

// What a device does while no password opens its store: it reports that, and trades an unlock key for the gateway's
// parts of the store's key.

extension DeviceRuntime {
  /// Replaces a forgotten password, lifts any lock, and unlocks the device.
  package func recover(unlockKey: String, newPassword: String) async throws {
    let passwords = environment.passwords
    try await usingUnlockKey {
      try await tryingPassword { try passwords.checkRecovery(newPassword: newPassword) }
      try await redeem(unlockKey, forgotPassword: true) { try passwords.recover(with: $0, newPassword: newPassword) }
      try await unlock(password: newPassword, unlockKey: nil)
      // Only now does the device know whether it keeps a log.
      note("password.recovered")
    }
  }

  /// Lifts a lock that keeps the store from opening, and returns whether there was one. The store stays closed.
  /// - Parameters:
  ///   - unlockKey: The administrator's key.
  ///   - password: The store's password, or nil under a policy that asks for none.
  /// - Returns: Whether the key was used.
  /// - Throws: The gateway's refusal, or the store's for a wrong password. The same key can then be tried again.
  package func reinstateStore(unlockKey: String, password: String?) async throws -> Bool {
    await readPasswordStatus()
    guard machine.passwordStatus.needsUnlockKey else { return false }
    let passwords = environment.passwords
    try await redeem(unlockKey, forgotPassword: false) { try passwords.reinstate(with: $0, password: password) }
    return true
  }

  /// Runs `body`, during which a view that says `locked` may be older than the key's use, and takes nothing away.
  func usingUnlockKey(_ body: () async throws -> Void) async throws {
    unlockKeyUseCount += 1
    do {
      defer { unlockKeyUseCount -= 1 }
      try await body()
    } catch {
      // The lock still holds, and the next view puts it into effect.
      if currentState() == .locked, machine.passwordStatus.policy?.lockRemovesKey == true { _ = try? await refresh() }
      throw error
    }
  }

  /// Runs blocking work that tries a password. If the store is locked out or wiped for it, the gateway is told.
  func tryingPassword(_ work: @escaping @Sendable () throws -> Void) async throws {
    let passwords = environment.passwords
    // A wipe would erase it.
    let contact = try? await scheduler.runBlocking { try passwords.escrowContact() }
    do { try await scheduler.runBlocking(work) } catch {
      switch passwords.lockout(indicatedBy: error) {
      case .needsUnlockKey: return try await followLockout()
      case .wiped:
        storeWasErased()
        _ = try? await report(to: contact, isWiped: true)
        throw DeviceError.wipedForWrongPasswords
      case nil where environment.storage.indicatesWipe(error):
        // Another process has wiped the store, and also confirms that to the gateway.
        storeWasErased()
        throw DeviceError.wiped
      case nil: throw error
      }
    }
  }

  /// Locks the device because its store needs an unlock key, tells the gateway, and always throws.
  package func followLockout() async throws {
    try await reportLockout()
    throw DeviceError.needsUnlockKey
  }

  /// Follows a lockout that wrong passwords have caused in another process. While an unlock key is in use there, the
  /// gateway may have lifted its lock a moment before the store does.
  func followForeignLockout() async {
    let status = machine.passwordStatus
    guard status.needsUnlockKey, !status.hasPendingUnlock, currentState() != .locked else { return }
    try? await reportLockout()
  }

  /// Has the gateway list the device as locked. Its answer is the only way in which a wipe reaches such a device.
  private func reportLockout() async throws {
    machine.storeNeedsUnlockKey()
    enforceState()
    let contact = try? await scheduler.runBlocking { [passwords = environment.passwords] in
      try passwords.escrowContact()
    }
    if (try? await report(to: contact, isWiped: false))?.mustWipe == true { try await wipeClosedStore(of: contact) }
  }

  /// Erases the store at the gateway's order, confirms that, and always throws.
  private func wipeClosedStore(of contact: EscrowContact?) async throws {
    try await scheduler.runBlocking { [storage = environment.storage] in try storage.wipe() }
    storeWasErased()
    _ = try? await report(to: contact, isWiped: true)
    throw DeviceError.wiped
  }

  private func report(to contact: EscrowContact?, isWiped: Bool) async throws -> LockoutResponse? {
    guard let contact else { return nil }
    let report = LockoutReport(device: contact.registration.device, secret: contact.secret, isWiped: isWiped)
    return try await transport.call(.lockout, with: report, at: contact.registration, returning: LockoutResponse.self)
  }

  /// Trades an unlock key for the gateway's parts, and passes them to `use`, which blocks.
  private func redeem(
    _ unlockKey: String, forgotPassword: Bool, use: @escaping @Sendable (RecoveryResponse) throws -> Void
  ) async throws {
    let passwords = environment.passwords
    guard let contact = try await scheduler.runBlocking({ try passwords.escrowContact() }) else {
      throw DeviceError.needsUnlockKey
    }
    do {
      let parts = try await fetchParts(with: unlockKey, forgotPassword: forgotPassword, as: contact)
      try await tryingPassword { try use(parts) }
    } catch let error where !(error is DeviceError) {
      let failure = error as? any DeviceCallError
      // Of the gateway's refusals, only that of a wiped device may be a revocation.
      if failure?.isRefusal == true, failure?.mayBeRevocation == true { try await wipeClosedStore(of: contact) }
      // The gateway may have lifted a lock that the store still has, or may not know of it yet.
      await readPasswordStatus()
      if machine.passwordStatus.needsUnlockKey, failure?.isGatewayDown != true { try await reportLockout() }
      throw error
    }
  }

  private func fetchParts(with unlockKey: String, forgotPassword: Bool, as contact: EscrowContact) async throws
    -> RecoveryResponse
  {
    let passwords = environment.passwords
    let attempt = try await scheduler.runBlocking { try passwords.beginUnlockAttempt() }
    var request = RecoveryRequest(
      device: contact.registration.device, secret: contact.secret, unlockKey: unlockKey, attempt: attempt.text,
      forgotPassword: forgotPassword)
    request.claims = environment.inspector?.claims()
    do {
      return try await transport.call(
        .recover, with: request, at: contact.registration, returning: RecoveryResponse.self)
    } catch let error where (error as? any DeviceCallError)?.isRefusal == true {
      // No key is tied to the text, and a copy of the folder must not share it with a later attempt.
      if attempt.isNew { try? await scheduler.runBlocking { try passwords.abandonUnlockAttempt(attempt.text) } }
      throw error
    }
  }
}
