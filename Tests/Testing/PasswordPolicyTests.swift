import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import Testing

extension Simulation {
  func setPolicy(_ change: (inout PasswordPolicy) -> Void) async {
    var policy = PasswordPolicy()
    change(&policy)
    await setPasswordPolicy(policy)
  }

  /// Returns a device under a policy, whose store holds the file "note".
  static func governed(_ change: (inout PasswordPolicy) -> Void) async throws -> (Simulation, Device) {
    let simulation = try Simulation()
    simulation.respond(to: page, with: .text("hello"))
    await simulation.setPolicy(change)
    let device = try await simulation.makeDevice()
    try device.store.write(Data("kept".utf8), toFile: "note")
    return (simulation, device)
  }
}

extension Device {
  /// Ends the app, and starts it again.
  func restarted() async throws -> Device {
    await lock()
    return try Device(store: store.directory)
  }

  var hasNote: Bool { (try? store.contents(ofFile: "note")) == Data("kept".utf8) }
}

struct PasswordPolicyTests {
  let password = Simulation.password

  @Test func withoutAPolicyAnyPasswordDoesAndTriesAreNotCounted() async throws {
    let simulation = try Simulation()
    let device = try await simulation.activate(at: simulation.makeStoreDirectory(), password: "a").restarted()
    for _ in 0..<20 { #expect(await storeFailure { try await device.unlock(password: "b") } == .wrongPassword) }
    try await device.changePassword(from: "a", to: "a")
    #expect(
      device.state == .authorized && device.passwordPolicy == nil && device.store.remainingPasswordAttempts == nil)
    #expect(try await Device.passwordPolicy(of: simulation.gateway) == nil)
  }

  @Test func aShortPasswordEnrolsNoDeviceAndLeavesNoStore() async throws {
    let simulation = try Simulation()
    await simulation.setPolicy { $0.minimumLength = 4 }
    let directory = simulation.makeStoreDirectory()
    // Three characters, however many bytes and scalars they have.
    let short = "e\u{301}👩‍👩‍👧é"

    #expect(await failure { try await simulation.activate(at: directory, password: short) } == .passwordRefused)
    let login = await failure {
      try await Device.login(store: directory, password: short, gateway: simulation.gateway) { _ in
        Issue.record("the browser was opened")
      }
    }
    #expect(login == .passwordRefused && !SecureStore.exists(at: directory))

    let policy = try #require(try await Device.passwordPolicy(of: simulation.gateway))
    #expect(policy.rejection(of: short) == "the password must have at least 4 characters")
    let device = try await simulation.activate(at: directory, password: short + "!")
    #expect(device.id == "simulated-1" && device.passwordPolicy == policy)
  }

  @Test func aLongerMinimumLocksARunningDeviceUntilThePasswordIsChanged() async throws {
    let (simulation, first, session) = try await Simulation.started()
    await simulation.setPolicy { $0.minimumLength = 20 }
    #expect(first.state == .passwordRequired && first.needsNewPassword && !first.store.isUnlocked)
    #expect(await failure { try await session.text() } == .passwordChangeRequired)

    await simulation.goOffline()
    let device = try await first.restarted()
    #expect(await failure { try await device.unlock(password: password) } == .passwordChangeRequired)
    #expect(!device.store.isUnlocked)
    #expect(await failure { try await device.changePassword(from: password, to: "short") } == .passwordRefused)
    #expect(await storeFailure { try device.store.changePassword(from: password, to: "short") } == .invalidArgument)
    try await device.changePassword(from: password, to: String(repeating: "x", count: 20))
    #expect(device.state == .authorized && !device.needsNewPassword)
  }

  @Test func aPolicyThatIsRelaxedAsksForNoChange() async throws {
    let (simulation, first, _) = try await Simulation.started()
    await simulation.setPolicy { $0.minimumLength = 30 }
    let device = try await first.restarted()
    await simulation.setPolicy { $0.minimumLength = password.count }
    try await device.unlock(password: password)
    #expect(device.state == .authorized)
  }

  @Test func theLastPasswordsCannotBeChosenAgain() async throws {
    let (_, device) = try await Simulation.governed { $0.historyCount = 3 }
    #expect(await failure { try await device.changePassword(from: password, to: password) } == .passwordRefused)
    try await device.changePassword(from: password, to: "caf\u{E9}")
    try await device.changePassword(from: "caf\u{E9}", to: "third")
    for earlier in [password, "cafe\u{301}", "third"] {
      #expect(await failure { try await device.changePassword(from: "third", to: earlier) } == .passwordRefused)
    }
    try await device.changePassword(from: "third", to: "fourth")
    try await device.changePassword(from: "fourth", to: password)
  }

  @Test func aPasswordExpiresOfflineTooAndMustThenDiffer() async throws {
    let (simulation, device) = try await Simulation.governed { $0.maximumAge = .seconds(1000) }
    #expect(abs(try #require(device.passwordExpires).timeIntervalSince(simulation.date) - 1000) <= 1)
    await simulation.goOffline()
    await simulation.advance(by: .seconds(998))
    #expect(device.state == .authorized)
    await simulation.advance(by: .seconds(2))
    #expect(device.state == .passwordRequired && device.needsNewPassword)

    #expect(await failure { try await device.changePassword(from: password, to: password) } == .passwordRefused)
    try await device.changePassword(from: password, to: "new")
    await simulation.advance(by: .seconds(998))
    #expect(device.state == .authorized)
  }

  @Test func aChangeByAnotherProcessPostponesTheExpiry() async throws {
    let (simulation, device) = try await Simulation.governed { $0.maximumAge = .seconds(1000) }
    await simulation.goOffline()
    await simulation.advance(by: .seconds(990))
    try SecureStore(at: device.store.directory).changePassword(from: password, to: "new")
    await simulation.advance(by: .seconds(20))
    #expect(device.state == .authorized)
  }

  @Test func eachOrderForcesOneChange() async throws {
    let (simulation, device) = try await Simulation.governed { $0.isRequired = true }
    for (old, new) in [(password, "second"), ("second", "third")] {
      await simulation.expirePasswords()
      #expect(await failure { try await device.unlock(password: old) } == .passwordChangeRequired)
      try await device.changePassword(from: old, to: new)
      await simulation.synchronize()
      #expect(device.state == .authorized)
    }
  }

  @Test func wrongPasswordsInARowLockUntilAnUnlockKey() async throws {
    let (_, first) = try await Simulation.governed { $0.maximumAttempts = 3 }
    var device = try await first.restarted()
    for _ in 0..<2 { #expect(await storeFailure { try await device.unlock(password: "no") } == .wrongPassword) }
    #expect(device.store.remainingPasswordAttempts == 1)
    try await device.unlock(password: password)
    #expect(device.store.remainingPasswordAttempts == 3)

    device = try await device.restarted()
    #expect(await storeFailure { try device.store.unlock(password: "no") } == .wrongPassword)
    #expect(await storeFailure { try await device.changePassword(from: "no", to: "x") } == .wrongPassword)
    device = try await device.restarted()
    #expect(await failure { try await device.unlock(password: "no") } == .deviceLocked)
    #expect(await failure { try await device.unlock(password: password) } == .deviceLocked)
    #expect(await storeFailure { try device.store.unlock(password: password) } == .locked)
    #expect(await failure { try await device.unlock(password: password, unlockKey: "wrong") } == .refused)
    #expect(
      await storeFailure { try await device.unlock(password: "no", unlockKey: Simulation.unlockKey) } == .wrongPassword)
    #expect(device.state == .locked && !device.store.isUnlocked)

    try await device.unlock(password: password, unlockKey: Simulation.unlockKey)
    #expect(try await Session(device: device).text() == "hello" && device.hasNote)
  }

  @Test func wrongPasswordsWipeWhereThePolicySaysSo() async throws {
    let (simulation, first) = try await Simulation.governed {
      $0.maximumAttempts = 2
      $0.wipesAfterMaximumAttempts = true
    }
    await simulation.goOffline()
    let device = try await first.restarted()
    #expect(await storeFailure { try await device.unlock(password: "no") } == .wrongPassword)
    #expect(await failure { try await device.unlock(password: "no") } == .deviceWiped)
    #expect(device.state == .wiped && !SecureStore.exists(at: device.store.directory))
  }

  @Test func aPolicyArrivesDuringAnIdleLock() async throws {
    let (simulation, device, _) = try await Simulation.started()
    await simulation.setIdleLock(after: .seconds(10))
    await simulation.advance(by: .seconds(10))
    await simulation.setPolicy {
      $0.maximumAttempts = 5
      $0.allowsRecovery = true
    }
    // No lockout counts until the store has been open, and the gateway can lift one.
    #expect(
      device.state == .idleLocked && device.passwordPolicy != nil && device.store.remainingPasswordAttempts == nil)

    try await device.unlock(password: password)
    #expect(device.store.remainingPasswordAttempts == 5)
    try await device.restarted().recover(unlockKey: Simulation.unlockKey, newPassword: "new")
  }
}
