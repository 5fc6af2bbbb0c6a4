import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import Testing

@Suite(.timeLimit(.minutes(1))) struct SimulatedAdministratorTests {
  @Test func aBlockEndsRunningTasksAndLastsUntilItIsLifted() async throws {
    let (simulation, device, session) = try await Simulation.started()
    simulation.respond(to: "https://wiki.test/slow", with: .noAnswer)
    async let running = failure { try await session.text("https://wiki.test/slow") }
    try await simulation.nextRequest()

    await simulation.block()
    #expect(device.state == .blocked)
    #expect(await running == .deviceBlocked)
    #expect(await failure { try await session.text() } == .deviceBlocked)
    await simulation.unblock()
    #expect(device.state == .authorized)
    #expect(try await session.text() == "hello")
  }

  @Test func aLockTakesTheUnlockKey() async throws {
    let (simulation, device, session) = try await Simulation.started()
    await simulation.lock()
    #expect((device.state, device.store.isUnlocked) == (.locked, false))
    #expect(await failure { try await device.unlock(password: Simulation.password) } == .deviceLocked)
    #expect(await failure { try await device.unlock(password: Simulation.password, unlockKey: "typo") } == .refused)
    try await device.unlock(password: Simulation.password, unlockKey: Simulation.unlockKey)
    #expect(try await session.text() == "hello")
  }

  @Test func aWipeErasesTheStore() async throws {
    let (simulation, device, _) = try await Simulation.started()
    try device.store.write(Data("secret".utf8), toFile: "note")
    await simulation.wipe()
    #expect(device.state == .wiped)
    #expect(await storeFailure { try device.store.contents(ofFile: "note") } == .wiped)
  }

  @Test func aDeviceThatIsOfflineOrLockedHearsAnOrderLater() async throws {
    let (simulation, device, _) = try await Simulation.started()
    await simulation.goOffline()
    await simulation.block()
    #expect((device.state, device.isReachable) == (.authorized, false))
    await simulation.goOnline()
    #expect((device.state, device.isReachable) == (.blocked, true))

    await device.lock()
    await simulation.wipe()
    #expect(device.state == .passwordRequired)
    try await device.unlock(password: Simulation.password)
    await simulation.synchronize()
    #expect(device.state == .wiped)
  }

  @Test func aDisabledUserAForbiddenAppAndAForgottenDeviceEachHaveTheirState() async throws {
    let (simulation, device, session) = try await Simulation.started()
    await simulation.setUserDisabled(true)
    #expect(await (device.state, failure { try await session.text() }) == (.blocked, .userDisabled))
    #expect(await failure { try await simulation.makeDevice() } == .userDisabled)
    await simulation.setUserDisabled(false)

    await simulation.setEntitled(false, updateURL: url("https://apps.test/mail"))
    #expect((device.state, device.updateURL) == (.notEntitled, url("https://apps.test/mail")))
    await simulation.setEntitled(true)
    #expect((device.state, device.updateURL) == (.authorized, nil))

    await simulation.expireCertificates()
    #expect(await (device.state, failure { try await session.text() }) == (.expired, .unauthenticated))
  }

  @Test func aConfigurationReachesTheAppAsAnEvent() async throws {
    let (simulation, device, _) = try await Simulation.started()
    var events = device.events.makeAsyncIterator()
    #expect(await events.next() == .state(.authorized))
    let printer = AppConfiguration.ServiceProvider(id: "print", app: "printer", servers: [.init(host: "print.test")])
    try await simulation.setConfiguration(
      settings: ["pageSize": 20], groups: ["staff"], servers: [.init(host: "mail.test", port: 993, priority: 2)],
      services: [printer])

    let configuration = try #require(device.configuration)
    #expect(await events.next() == .configuration(configuration))
    #expect(try configuration.settings(as: [String: Int].self) == ["pageSize": 20])
    #expect(String(decoding: configuration.settingsJSON, as: UTF8.self) == #"{"pageSize":20}"#)
    #expect(configuration.groups == ["staff"])
    #expect(configuration.servers == [.init(host: "mail.test", port: 993, priority: 2)])
    #expect(configuration.providers(ofService: "print") == [printer])
  }

  @Test func simulationsAreIndependent() async throws {
    let (first, blocked, _) = try await Simulation.started()
    let (second, other, session) = try await Simulation.started()
    await first.block()
    await first.advance(by: .seconds(1000))
    #expect((blocked.state, other.state) == (.blocked, .authorized))
    #expect(try await session.text() == "hello")
    #expect((first.requests.count, second.requests.count) == (0, 1))
  }
}
