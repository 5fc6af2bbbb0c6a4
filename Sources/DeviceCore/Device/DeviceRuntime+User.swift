import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportWire

// The events that come from the user: unlocking, signing in and out, locking and activity.

extension DeviceRuntime {
  /// Whether the password alone can't open the device.
  private var isLockedOut: Bool { [.locked, .offlineLocked, .wiped].contains(currentState()) }

  /// Opens the store and subscribes to the gateway. It waits for the gateway only if a lock must be lifted.
  package func unlock(password: String, unlockKey: String?) async throws {
    if currentState() == .wiped { try requireAuthorized() }
    let unlockStore: @Sendable () throws -> Void = { [storage = environment.storage] in
      try storage.unlock(password: password)
    }
    guard let unlockKey else { return try await open(by: unlockStore, unlockKey: nil) }
    try await usingUnlockKey {
      let isKeyUsed = try await reinstateStore(unlockKey: unlockKey, password: password)
      try await open(by: unlockStore, unlockKey: isKeyUsed ? nil : unlockKey)
    }
  }

  func open(by unlockStore: @escaping @Sendable () throws -> Void, unlockKey: String?) async throws {
    try await openStore(by: unlockStore)
    try await settleComplianceAtUnlock()
    guard unlockKey != nil || machine.needsPassword || isLockedOut else { return }

    if let unlockKey { try await transport.call(.unlock, with: UnlockRequest(unlockKey: unlockKey)) }
    // Another process may have lifted the lock a moment ago.
    try await refresh()
    if !isLockedOut, machine.needsPassword, subscription != nil { try await openStore(by: unlockStore) }
    if isLockedOut || machine.needsPassword { try requireAuthorized() }
  }

  /// Starts a device whose store is already open, and waits for the first attempt to reach the gateway.
  package func start() async throws {
    try await openStore(by: nil)
    try await subscription?.waitForFirstAttempt()
  }

  /// Throws unless the store is open. The gateway may still refuse the device.
  package func requireUnlocked() throws(DeviceError) {
    enforceState()
    if machine.needsPassword || isLockedOut { try requireAuthorized() }
  }

  /// Takes up the enrolment that a sign-in has saved, and waits for the gateway's view of it.
  package func signedIn() async throws {
    let saved = try await scheduler.runBlocking { [storage = environment.storage] in try storage.enrolment() }
    if let saved { enrolmentManager?.adopt(saved) }
    try await openStore(by: nil)
    try await refresh()
  }

  /// Locks the store, ends all tasks and disconnects.
  package func lock() {
    subscription.take()?.stop()
    enrolmentManager.take()?.stop()
    for stream in channelStreams.values { stream.close() }
    lockCount += 1
    machine.lockedByUser()
    setReachable(false)
    enforceState()
  }

  /// Has the gateway end the device for good, and then erases the store. Nothing changes if the gateway can't be told.
  package func deactivate() async throws {
    followStore()
    if snapshot.state == .wiped { return }
    guard enrolmentManager != nil else { throw DeviceError.passwordRequired }
    do {
      try await transport.call(.deactivate)
    } catch let error where (error as? any DeviceCallError)?.isUnauthenticated == true || currentState() == .wiped {
      // The gateway no longer knows the device, or its view has overtaken its response.
    }
    try await scheduler.runBlocking { [storage = environment.storage] in try storage.wipe() }
    storeWasErased()
  }

  /// Follows a wipe of the store that was not the device's own doing. One that the gateway has ordered is left to
  /// finish, since it has yet to be confirmed.
  package func followStore() {
    if environment.storage.isWiped, currentState() != .wiped { storeWasErased() }
  }

  func storeWasErased() {
    machine.storeErased()
    lock()
  }

  /// Postpones the idle lock.
  package func noteActivity() {
    refreshContact()
    machine.userActive(at: scheduler.date)
    delegate.userWasActive()
  }

  /// Revokes the saved key if the administrator demands a password, and locks a device that was opened with that key.
  /// The device stays subscribed, so that a wipe still reaches it.
  func enforcePasswordRequirement() async {
    // The store's policy is the newer one if it arrived while the store was closed.
    guard machine.passwordRequirement != nil, machine.passwordStatus.policy?.keepsSavedKey != true else { return }
    await revokeSavedKey()
  }

  func revokeSavedKey() async {
    let usedSavedKey = try? await scheduler.runBlocking { [storage = environment.storage] in storage.revokeSavedKey() }
    if usedSavedKey == true { machine.lockedByUser() }
  }

  /// Unlocks the store and loads the device. A device that turns out to be locked out is locked again before this returns.
  private func openStore(by unlockStore: (@Sendable () throws -> Void)?) async throws {
    let locksBefore = lockCount
    let storage = environment.storage
    try await usingStore {
      do {
        if let unlockStore { try await tryingPassword(unlockStore) }
        let (enrolment, contact) = try await scheduler.runBlocking { (try storage.enrolment(), try storage.contact()) }
        await readPasswordStatus()
        guard lockCount == locksBefore else { throw machine.errorForNewTasks(in: currentState()) ?? .cancelled }
        guard let enrolment else { throw DeviceError.notActivated(directory: storage.directory) }
        subscribe(as: enrolment, storedContact: contact)
        judgeMachine()
        machine.storeUnlocked(at: scheduler.date)
        hasCheckedSavedKey = false
        // A view may have arrived while the store was locked.
        if subscription?.isLive == true { await followPasswordPolicy() }
        await enforcePasswordRequirement()
        if machine.contact != contact { await enrolmentManager?.save(machine.contact) }
      } catch let error where storage.indicatesWipe(error) {
        // Another process has wiped the store, and also confirms that to the gateway.
        storeWasErased()
        throw DeviceError.wiped
      }
    }
    if subscription?.isLive == true { await saveKeyIfDue() }
  }

  private func subscribe(as enrolment: DeviceEnrolment, storedContact: GatewayContact?) {
    let isNew = enrolmentManager?.enrolment.device != enrolment.device
    guard isNew || subscription?.isLive == false else { return }
    machine.restore(storedContact, of: enrolment.device)
    routes = ClientRoutes(machine.contact?.view.routes ?? [])
    guard isNew else { return }
    subscription?.stop()
    enrolmentManager?.stop()
    enrolmentManager = EnrolmentManager(enrolment, in: environment)
    subscription = ConfigurationSubscription(for: self)
  }
}
