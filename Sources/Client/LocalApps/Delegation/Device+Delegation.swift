import SallyportBroker
import SallyportDeviceCore
import SallyportPolicy
import SallyportSecureStore

// Authentication delegation. See docs/local-apps.md.

extension Device {
  /// The ids of the apps that can unlock this one, in the order of their rank. They are known before `unlock`.
  ///
  /// An app is listed once the administrator has made it a delegate, and it and this app have been unlocked at one time.
  public var authenticationDelegates: [String] { store.delegations.map(\.delegate) }

  /// Whether a delegate, and not the password, has unlocked the device.
  public var isUnlockedByDelegate: Bool { store.isUnlocked && store.wasUnlockedByDelegate }

  /// Does what `unlock` does without a password, through the first of `authenticationDelegates` that is running unlocked.
  ///
  /// The device then locks when that delegate does. Its own password always works too.
  /// - Parameter waiting: Whether to wait until the user unlocks a delegate, or this app. Cancelling the task ends the wait.
  /// - Throws: `ClientError`: `delegateUnavailable`, after which the app asks for its own password, or `brokerUnavailable`.
  ///   Otherwise what `unlock` throws.
  public func unlockWithDelegate(waiting: Bool = false) async throws {
    if state == .authorized, !store.wasUnlockedWithSavedKey { return }
    let needsUnlockKey = store.knownPasswordStatus.needsUnlockKey
    try await mapDeviceError { [access] in
      let runtime = access.runtime
      if needsUnlockKey { try await runtime.followLockout() }
      do { try await access.localApps.follower.unlock(waiting: waiting) } catch {
        // A wipe is the better explanation of why there is no delegate.
        runtime.followStore()
        if access.observer.snapshot.state == .wiped { throw DeviceError.wiped }
        throw error is CancellationError ? ClientError.cancelled : error
      }
    }
    cookies.scheduleRotations()
  }

  /// Waits until the store is linked to the delegates that are running unlocked. That happens by itself after `unlock`,
  /// so only a program that may end within moments needs this.
  public func finishLinking() async {
    let apps = access.localApps
    // A delegate that the administrator has just named is known only from the gateway's first view.
    if await apps.broker.hasApps(besides: apps.instance) {
      try? await mapDeviceError { [access] in try await access.runtime.confirmAuthorized() }
    }
    await apps.waitForBackgroundWork()
  }

  /// Has a device without a window open again through a delegate after each lock: when a task or another app needs it, or
  /// when a delegate is unlocked anew. Opening at once would count as activity, and keep both apps unlocked for ever.
  @NetworkActor package func reopenWithDelegateOnDemand() {
    access.localApps.follower.reopensOnDemand = true
  }

  /// Throws unless this app is unlocking others as their delegate.
  @NetworkActor package func requireServingAsDelegate() async throws {
    try await authorize()
    try access.localApps.publishRoles()
    try access.localApps.delegate.confirmServing()
  }

  /// Returns once this app no longer unlocks others, or the task is cancelled.
  @NetworkActor package func waitWhileServingAsDelegate() async {
    await access.localApps.delegate.waitWhileServing()
  }
}
