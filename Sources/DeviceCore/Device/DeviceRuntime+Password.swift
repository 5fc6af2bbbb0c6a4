import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy

// The administrator's password policy: putting it into the store, and changing the password under it.

extension DeviceRuntime {
  /// Changes the password. A device that has waited for it is then unlocked.
  package func changePassword(from old: String, to new: String) async throws {
    let passwords = environment.passwords
    try await tryingPassword { try passwords.changePassword(from: old, to: new) }
    await readPasswordStatus()
    defer { note("password.changed") }
    if [.passwordRequired, .idleLocked].contains(currentState()) {
      try await unlock(password: new, unlockKey: nil)
    } else {
      enforceState()
    }
  }

  /// Puts the policy of the gateway's current view into the store. What fails is tried again at the next check, and
  /// the device is blocked until the store has taken the policy.
  func followPasswordPolicy() async {
    guard let view = machine.contact?.view else { return }
    await readPasswordStatus()
    let policy = view.storePassword
    guard policy != nil || machine.passwordStatus.policy != nil else {
      machine.policyFailure = nil
      return
    }
    let passwords = environment.passwords
    let withdrawsSavedKey = machine.passwordStatus.policy?.keepsSavedKey == true && policy?.keepsSavedKey != true
    do {
      try await scheduler.runBlocking { try passwords.follow(policy) }
      machine.policyFailure = nil
    } catch {
      machine.policyFailure = policy == nil ? nil : "\(error)"
    }
    if withdrawsSavedKey { await revokeSavedKey() }
    if policy?.needsEscrow == true { try? await arrangeEscrow(under: view) }
    await readPasswordStatus()
  }

  /// Takes away the gateway's part of the key, for an administrator's lock. Only a view that has just arrived may cause
  /// this, and only if it says that the gateway can give the part back.
  func removeKeyPartIfLocked(by view: DeviceView) async {
    guard view.state == .locked, view.hasEscrow == true, unlockKeyUseCount == 0, let device = names?.device else {
      return
    }
    do {
      try await scheduler.runBlocking { [passwords = environment.passwords] in
        try passwords.removeKeyPart(ofDevice: device)
      }
    } catch {
      note("key_removal.failed", ["code": .code(of: error)])
    }
  }

  /// Saves a key for opening the store without its password, once after each unlock, if the policy keeps one.
  func saveKeyIfDue() async {
    guard machine.passwordStatus.policy?.keepsSavedKey == true, !hasCheckedSavedKey, !machine.needsPassword else {
      return
    }
    hasCheckedSavedKey = true
    do {
      try await scheduler.runBlocking { [passwords = environment.passwords] in try passwords.ensureSavedKey() }
    } catch {
      note("saved_key.failed", ["code": .code(of: error)])
    }
  }

  /// Reads what the store says of its password, which another process may have changed.
  func readPasswordStatus() async {
    let status = try? await scheduler.runBlocking { [passwords = environment.passwords] in try passwords.status() }
    if let status { machine.passwordStatus = status }
  }

  /// Reads the store once more before a password's age locks the device, since another process may have changed it.
  func confirmPasswordExpiry() {
    let now = Int(scheduler.date.timeIntervalSince1970)
    guard !machine.needsPassword, now >= machine.passwordStatus.expiry ?? .max else { return }
    if let status = try? environment.passwords.status() { machine.passwordStatus = status }
  }

  /// Leaves the escrow with the gateway, and only then lets the store depend on it. The store must be open.
  private func arrangeEscrow(under view: DeviceView) async throws {
    guard let enrolment = enrolmentManager?.enrolment else { return }
    let passwords = environment.passwords
    let escrow = try await scheduler.runBlocking { try passwords.escrow(forDevice: enrolment.device) }
    if view.hasEscrow != true {
      guard view.state == .active || view.compliance?.violations.enforced.isEmpty == false else { return }
      try await transport.call(.escrow, with: escrow)
    }
    let registration = EscrowContact.Registration(
      device: enrolment.device, gateways: enrolment.gateways.map(\.absoluteString), authorities: enrolment.trust.pem,
      trustsSystem: enrolment.trust.includesSystem)
    try await scheduler.runBlocking { try passwords.useEscrow(at: registration) }
  }
}
