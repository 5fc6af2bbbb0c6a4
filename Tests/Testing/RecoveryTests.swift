import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import Testing

struct RecoveryTests {
  let password = Simulation.password
  let key = Simulation.unlockKey

  @Test(arguments: [false, true])
  func aForgottenPasswordIsReplacedAndNothingIsLost(isLocked: Bool) async throws {
    let (simulation, first) = try await Simulation.governed {
      $0.allowsRecovery = true
      $0.lockRemovesKey = true
      $0.minimumLength = 5
      $0.historyCount = 2
    }
    if isLocked { await simulation.lock() }
    let device = try await first.restarted()

    #expect(await failure { try await device.recover(unlockKey: "wrong", newPassword: "brand new") } == .refused)
    for refused in ["", "four", password] {
      #expect(await failure { try await device.recover(unlockKey: key, newPassword: refused) } == .passwordRefused)
    }
    #expect(!device.store.isUnlocked)
    try await device.recover(unlockKey: key, newPassword: "brand new")

    #expect(try await Session(device: device).text() == "hello" && device.hasNote && device.id == first.id)
    #expect(await storeFailure { try device.store.unlock(password: password) } == .wrongPassword)
    try await device.restarted().recover(unlockKey: key, newPassword: "once more")
  }

  @Test func aRecoveryFollowsAPolicyThatTheClosedStoreHasNotHeardOf() async throws {
    let (simulation, first) = try await Simulation.governed { $0.allowsRecovery = true }
    let device = try await first.restarted()
    await simulation.setPolicy {
      $0.allowsRecovery = true
      $0.minimumLength = 9
    }
    #expect(await failure { try await device.recover(unlockKey: key, newPassword: "short") } == .passwordRefused)
    await simulation.setPolicy { $0.minimumLength = 9 }
    #expect(await failure { try await device.recover(unlockKey: key, newPassword: "long enough") } == .refused)
  }

  @Test func theActivityLogTellsOfChangesAndHoldsNoPassword() async throws {
    let (simulation, first) = try await Simulation.governed { $0.allowsRecovery = true }
    await simulation.setLogsEnabled(true)
    let device = try await first.restarted()
    try await device.recover(unlockKey: key, newPassword: "hunter2")
    try await device.changePassword(from: "hunter2", to: "hunter3")
    let text = try await device.log.text()
    #expect(text.contains("password.recovered") && text.contains("password.changed") && !text.contains("hunter"))
  }

  @Test func withoutRecoveryThereIsNone() async throws {
    let (simulation, device) = try await Simulation.governed { $0.allowsRecovery = true }
    await simulation.setPolicy { $0.maximumAttempts = 3 }
    let closed = try await device.restarted()
    await simulation.setPolicy { $0.allowsRecovery = true }
    #expect(await failure { try await closed.recover(unlockKey: key, newPassword: "new") } == .refused)
  }

  @Test func aLockTakesAwayAPartOfTheKeyOnlyWhereThePolicyAsks() async throws {
    let (simulation, first) = try await Simulation.governed { $0.allowsRecovery = true }
    await simulation.lock()
    try SecureStore(at: first.store.directory).unlock(password: password)
    try await first.unlock(password: password, unlockKey: key)

    await simulation.setPolicy { $0.lockRemovesKey = true }
    for _ in 0..<2 {
      await simulation.lock()
      #expect(await storeFailure { try SecureStore(at: first.store.directory).unlock(password: password) } == .locked)
      #expect(await failure { try await first.unlock(password: password) } == .deviceLocked)
      try await first.unlock(password: password, unlockKey: key)
      #expect(first.state == .authorized && first.hasNote)
    }
  }

  @Test func aDeviceThatHearsOfItsLockWithTheKeyInHandIsUnlocked() async throws {
    let (simulation, first) = try await Simulation.governed { $0.lockRemovesKey = true }
    var device = try await first.restarted()
    await simulation.lock()
    try await device.unlock(password: password, unlockKey: key)
    #expect(device.state == .authorized)

    device = try await device.restarted()
    await simulation.lock()
    #expect(await failure { try await device.unlock(password: password, unlockKey: "wrong") } == .refused)
    #expect(await storeFailure { try device.store.unlock(password: password) } == .locked)
  }

  @Test func aWipeReachesADeviceThatCannotOpenItsStore() async throws {
    let (simulation, first) = try await Simulation.governed { $0.lockRemovesKey = true }
    await simulation.lock()
    let device = try await first.restarted()
    await simulation.wipe()
    #expect(await failure { try await device.unlock(password: "anything") } == .deviceWiped)
    #expect(!SecureStore.exists(at: device.store.directory))
  }

  @Test func aStoreThatIsActivatedAgainIsRecoveredAsItsNewDevice() async throws {
    let (simulation, first) = try await Simulation.governed { $0.allowsRecovery = true }
    await first.lock()
    await simulation.wipe()
    let second = try await Device.activate(
      store: first.store.directory, password: password, gateway: simulation.gateway, user: "erin",
      accessKey: Simulation.accessKey, app: "mail", replacing: true)
    let device = try await second.restarted()
    try await device.recover(unlockKey: key, newPassword: "new")
    #expect(device.id == second.id && device.hasNote)
  }
}
