import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import Testing

/// Opening a device without its user: under a policy of no password, and in the background.
struct AutonomousTests {
  func activate(in simulation: Simulation, at directory: String? = nil) async throws -> Device {
    try await Device.activate(
      store: directory ?? simulation.makeStoreDirectory(), keyStorage: .automatic, gateway: simulation.gateway,
      user: "erin", accessKey: Simulation.accessKey, app: "mail")
  }

  @Test func neitherIsAllowedByDefault() async throws {
    let (simulation, device, _) = try await Simulation.started()
    await device.lock()
    #expect(await failure { try await activate(in: simulation) } == .passwordRequired)
    #expect(await failure { try await device.authorizeAutonomously() } == .passwordRequired)
    #expect(await failure { try await device.setPassword("other") } == .badRequest)
    #expect(!device.canAuthorizeAutonomously && device.hasPassword)
  }

  @Test func aStoreWithoutAPasswordGetsOneWhenThePolicyEnds() async throws {
    let simulation = try Simulation()
    await simulation.setPolicy { $0.isRequired = false }
    var device = try await activate(in: simulation).restarted()
    #expect(device.canAuthorizeAutonomously && !device.hasPassword)
    try await device.authorizeAutonomously()
    try device.store.write(Data("kept".utf8), toFile: "note")
    #expect(device.state == .authorized && !device.isAuthorizedInBackground)

    await simulation.setPolicy {
      $0.isRequired = true
      $0.minimumLength = 3
    }
    #expect(device.state == .passwordRequired && device.needsNewPassword && !device.canAuthorizeAutonomously)
    device = try await device.restarted()
    #expect(await failure { try await device.authorizeAutonomously() } == .passwordChangeRequired)
    #expect(await failure { try await device.setPassword("ab") } == .passwordRefused)
    try await device.setPassword("abc")
    #expect(device.state == .authorized && device.hasNote && !device.store.hasSavedKey)
  }

  @Test func aSignInNeedsNoPasswordEither() async throws {
    let simulation = try Simulation()
    await simulation.setPolicy { $0.isRequired = false }
    let directory = simulation.makeStoreDirectory()
    for _ in 0..<2 {
      let device = try await Device.login(store: directory, keyStorage: .automatic, gateway: simulation.gateway) {
        try await simulation.signIn(at: $0)
      }
      #expect(device.state == .authorized && !device.hasPassword && device.id == "simulated-1")
    }
  }

  @Test func aStoreThatWasLeftWithoutItsKeyIsMadeAgain() async throws {
    let simulation = try Simulation()
    await simulation.setPolicy { $0.isRequired = false }
    let directory = simulation.makeStoreDirectory()
    _ = try SecureStore.createWithoutPassword(at: directory)
    #expect(try await activate(in: simulation, at: directory).state == .authorized)
  }

  @Test func aDeviceWithAPasswordStopsNeedingItAndThenNeedsItAgain() async throws {
    let (simulation, first, _) = try await Simulation.started()
    await simulation.setPolicy { $0.isRequired = false }
    await first.lock()
    let device = try Device(store: first.store.directory, keyStorage: .tpm)
    try await device.authorizeAutonomously()

    await simulation.setPasswordPolicy(nil)
    #expect(!device.store.hasSavedKey && !device.needsNewPassword)
    #expect(device.state == .passwordRequired)
    try await device.unlock(password: Simulation.password)
  }

  @Test func aLockTakesAwayTheSavedKeyUntilAnUnlockKey() async throws {
    let simulation = try Simulation()
    await simulation.setPolicy {
      $0.isRequired = false
      $0.lockRemovesKey = true
    }
    let first = try await activate(in: simulation)
    await simulation.lock()
    let device = try await first.restarted()
    #expect(await failure { try await device.authorizeAutonomously() } == .deviceLocked)
    try await device.authorizeAutonomously(unlockKey: Simulation.unlockKey)
    #expect(device.state == .authorized)
  }

  @Test func backgroundWorkGoesOnThroughAnIdleLockAndLiftsNoOtherLock() async throws {
    let (simulation, first) = try await Simulation.governed {
      $0.isRequired = true
      $0.allowsBackgroundAuthorization = true
    }
    await simulation.setIdleLock(after: .seconds(60))
    try await first.authorizeAutonomously()
    #expect(!first.isAuthorizedInBackground)
    let device = try await first.restarted()

    try await device.authorizeAutonomously()
    await simulation.advance(by: .seconds(60))
    #expect(device.state == .idleLocked)
    try await device.authorizeAutonomously()
    #expect(try await Session(device: device).text() == "hello" && device.hasNote && device.isAuthorizedInBackground)
    try await device.unlock(password: Simulation.password)
    #expect(!device.isAuthorizedInBackground)

    await simulation.lock()
    #expect(await failure { try await device.authorizeAutonomously() } == .deviceLocked)
    #expect(
      await failure { try await device.authorizeAutonomously(unlockKey: Simulation.unlockKey) } == .passwordRequired)
  }
}
