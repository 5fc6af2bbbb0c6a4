import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import Testing

@Suite(.timeLimit(.minutes(1))) final class DelegationTests: Sendable {
  let simulation: Simulation
  /// An app that has a file, and is locked.
  let app: Device
  let delegate: Device

  init() async throws {
    simulation = try Simulation()
    let first = try await simulation.makeDevice(app: "notes")
    try first.store.write(Data("mine".utf8), toFile: "note")
    delegate = try await simulation.makeDelegate(app: "mail")
    await first.lock()
    app = try first.reopened()
  }

  func note() throws -> String { String(decoding: try app.store.contents(ofFile: "note"), as: UTF8.self) }

  @Test(arguments: [true, false]) func anUnlockedDelegateUnlocksTheApp(isOnline: Bool) async throws {
    if !isOnline { await simulation.goOffline() }
    #expect(app.authenticationDelegates == ["mail"])
    try await app.unlockWithDelegate()
    #expect(app.state == .authorized && app.isUnlockedByDelegate)
    #expect(try note() == "mine")
    #expect(delegate.authenticationDelegates == [])
  }

  @Test func withoutDelegatesOnlyThePasswordOpens() async throws {
    let (_, device, _) = try await Simulation.started()
    await device.lock()
    #expect(await failure { try await device.unlockWithDelegate() } == .delegateUnavailable)
  }

  @Test func lockingTheDelegateLocksOnlyWhatItHasUnlocked() async throws {
    let byPassword = try app.reopened()
    try await byPassword.unlock(password: Simulation.password)
    try await app.unlockWithDelegate()
    await delegate.lock()
    #expect(app.state == .idleLocked && !app.store.isUnlocked)
    #expect(byPassword.state == .authorized)
    await #expect(throws: ClientError(.delegateUnavailable, "start and unlock the app mail first")) {
      try await self.app.unlockWithDelegate()
    }
  }

  @Test func aWaitingAppOpensWhenTheDelegateIsUnlocked() async throws {
    await delegate.lock()
    let cancelled = Task { await failure { try await self.app.unlockWithDelegate(waiting: true) } }
    cancelled.cancel()
    #expect(await cancelled.value == .cancelled)

    async let waiting: Void = app.unlockWithDelegate(waiting: true)
    try await delegate.unlock(password: Simulation.password)
    try await waiting
    #expect(try note() == "mine")
  }

  @Test func theAppsShareOneIdleTime() async throws {
    await simulation.setIdleLock(after: .seconds(600))
    try await app.unlockWithDelegate()
    await simulation.synchronize()
    for _ in 0..<3 {
      await simulation.advance(by: .seconds(400))
      _ = try await app.authToken()
      await simulation.synchronize()
    }
    #expect(delegate.state == .authorized)
    await simulation.advance(by: .seconds(600))
    #expect(delegate.state == .idleLocked && app.state == .idleLocked)
    #expect(await failure { try await app.unlockWithDelegate() } == .delegateUnavailable)
  }

  @Test func theNextInRankStandsIn() async throws {
    try await app.unlock(password: Simulation.password)
    let second = try await simulation.makeDelegate(app: "browser")
    #expect(app.authenticationDelegates == ["mail", "browser"])
    #expect(second.authenticationDelegates == ["mail"] && delegate.authenticationDelegates == [])

    // The first in rank is used while it can be, so the second's lock changes nothing.
    await app.lock()
    try await app.unlockWithDelegate()
    await second.lock()
    #expect(app.state == .authorized)

    try await second.unlock(password: Simulation.password)
    try await delegate.deactivate()
    await simulation.synchronize()
    #expect(app.state == .idleLocked)
    try await app.unlockWithDelegate()
    #expect(try note() == "mine")

    await simulation.setAuthenticationDelegates(["browser", "mail"])
    #expect(app.authenticationDelegates == ["browser", "mail"] && second.authenticationDelegates == [])
  }

  @Test func theOwnPasswordOpensWhenTheDelegateIsGone() async throws {
    try await delegate.deactivate()
    #expect(await failure { try await app.unlockWithDelegate() } == .delegateUnavailable)
    try await app.unlock(password: Simulation.password)
    #expect(try note() == "mine")

    // Another activation of the delegate has other keys, and is linked in place of the first.
    await app.lock()
    let reinstalled = try await simulation.makeDelegate(app: "mail")
    #expect(await failure { try await app.unlockWithDelegate() } == .delegateUnavailable)
    try await app.unlock(password: Simulation.password)
    await app.finishLinking()
    await app.lock()
    try await app.unlockWithDelegate()
    withExtendedLifetime(reinstalled) {}
  }

  @Test func turningItOffLocksTheAppAndRemovesTheLink() async throws {
    try await app.unlockWithDelegate()
    await simulation.setAuthenticationDelegates([])
    #expect(app.state == .idleLocked && app.authenticationDelegates == [])
    #expect(!FileManager.default.fileExists(atPath: "\(app.store.directory)/key-state"))
    try await app.unlock(password: Simulation.password)
    #expect(try note() == "mine")
  }

  @Test func theDelegateRefusesAnAppThatTheUserMayNoLongerUse() async throws {
    await simulation.setEntitled(false, toApp: "notes")
    await simulation.goOffline()
    #expect(await failure { try await app.unlockWithDelegate() } == .delegateUnavailable)
  }

  @Test func anotherUsersDelegateIsNotLinked() async throws {
    let other = try await simulation.makeDevice(user: "mallory", app: "notes")
    #expect(other.authenticationDelegates == [])
  }

  @Test func aDelegateThatOpenedItselfUnlocksNobody() async throws {
    var policy = PasswordPolicy()
    policy.allowsBackgroundAuthorization = true
    await simulation.setPasswordPolicy(policy)
    await delegate.lock()
    try await delegate.authorizeAutonomously()
    #expect(await failure { try await app.unlockWithDelegate() } == .delegateUnavailable)
    try await delegate.unlock(password: Simulation.password)
    try await app.unlockWithDelegate()
  }

  @Test(arguments: [true, false]) func aDelegateDoesNotLiftALockout(removesKey: Bool) async throws {
    var policy = PasswordPolicy()
    policy.maximumAttempts = 3
    policy.lockRemovesKey = removesKey
    await simulation.setPasswordPolicy(policy)
    try await app.unlock(password: Simulation.password)
    await simulation.synchronize()
    await app.lock()
    for _ in 0..<3 { try? await app.unlock(password: "wrong") }
    #expect(await failure { try await app.unlockWithDelegate() } == .deviceLocked)
    #expect(app.authenticationDelegates == (removesKey ? [] : ["mail"]))
  }

  @Test func aDelegateDoesNotSpareTheAppAForcedChange() async throws {
    await simulation.setPasswordPolicy(PasswordPolicy())
    try await app.unlockWithDelegate()
    await simulation.expirePasswords()
    try await delegate.changePassword(from: Simulation.password, to: "another")
    #expect(await failure { try await app.unlockWithDelegate() } == .passwordChangeRequired)
    try await app.changePassword(from: Simulation.password, to: "another")
    await app.lock()
    try await app.unlockWithDelegate()
  }
}
