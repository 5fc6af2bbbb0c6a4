import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import Testing

@Suite(.timeLimit(.minutes(1))) struct SimulatedActivationTests {
  @Test func anAppActivatesAndLaterOpensItsDeviceWithItsUsualCalls() async throws {
    let simulation = try Simulation()
    let directory = simulation.makeStoreDirectory()
    #expect(!Device.isActivated(store: directory))
    let first = try await Device.activate(
      store: directory, password: "pw", gateway: Gateway(url(simulation.gateway.urls[0].absoluteString)), user: "pat",
      accessKey: " simul ation acces ", app: "mail")
    #expect((first.state, first.user, first.isReachable) == (.authorized, "pat", true))
    await first.lock()

    let second = try Device(store: directory)
    #expect(Device.isActivated(store: directory) && second.isActivated)
    #expect(await storeFailure { try await second.unlock(password: "other") } == .wrongPassword)
    try await second.unlock(password: "pw")
    #expect((second.state, second.id) == (.authorized, first.id))
  }

  @Test func aMistypedKeyLeavesNothing() async throws {
    let simulation = try Simulation()
    let directory = simulation.makeStoreDirectory()
    #expect(await failure { try await simulation.activate(at: directory, key: "typo") } == .refused)
    #expect(!FileManager.default.fileExists(atPath: directory))
    #expect(try await simulation.activate(at: directory, password: "second").state == .authorized)
  }

  @Test func aGatewayThatIsOutOfReachLeavesNothing() async throws {
    let simulation = try Simulation()
    let directory = simulation.makeStoreDirectory()
    try FileManager.default.createDirectory(atPath: directory, withIntermediateDirectories: false)
    await simulation.goOffline()
    #expect(await failure { try await simulation.activate(at: directory) } == .gatewayUnreachable)
    #expect(try FileManager.default.contentsOfDirectory(atPath: directory).isEmpty)
  }

  @Test func aMistypedKeySparesAStoreThatWasThereBefore() async throws {
    let simulation = try Simulation()
    let store = try simulation.makeStore()
    try store.write(Data("mine".utf8), toFile: "note")
    #expect(
      await failure { try await simulation.activate(at: store.directory, password: Simulation.password, key: "typo") }
        == .refused)
    #expect(try store.contents(ofFile: "note") == Data("mine".utf8))
    #expect(!Device.isActivated(store: store.directory))
  }

  @Test func aWrongMarkIsCorrectedByTheNextUnlock() async throws {
    let simulation = try Simulation()
    let empty = try simulation.makeStore().directory
    try FileManager.default.removeItem(atPath: "\(empty)/unactivated")
    #expect(await failure { try await Device(store: empty).unlock(password: Simulation.password) } == .notActivated)
    #expect(!Device.isActivated(store: empty))

    let enrolled = try await simulation.makeDevice().store.directory
    try Data().write(to: URL(filePath: "\(enrolled)/unactivated"))
    try await Device(store: enrolled).unlock(password: Simulation.password)
    #expect(Device.isActivated(store: enrolled))
  }

  @Test func aUserSignsInAndLaterSignsInAgain() async throws {
    let simulation = try Simulation()
    let device = try await Device.login(
      store: simulation.makeStoreDirectory(), password: "pw", gateway: simulation.gateway
    ) { try await simulation.signIn(at: $0, as: "pat") }
    #expect((device.state, device.user) == (.authorized, "pat"))

    await simulation.requireSignIn()
    #expect((device.state, device.needsSignIn) == (.notEntitled, true))
    #expect(await failure { try await device.login { try await simulation.signIn(at: $0, as: "sam") } } == .refused)
    try await device.login { try await simulation.signIn(at: $0, as: "pat") }
    #expect((device.state, device.needsSignIn) == (.authorized, false))
  }

  @Test func aSignInThatNobodyFinishesTimesOutByTheSimulatedClock() async throws {
    let simulation = try Simulation()
    let directory = simulation.makeStoreDirectory()
    let code = await failure {
      try await Device.login(store: directory, password: "pw", gateway: simulation.gateway) { _ in
        await simulation.advance(by: .seconds(600))
      }
    }
    #expect(code == .timedOut)
    #expect(!SecureStore.exists(at: directory))
    #expect(await failure { try await simulation.signIn(at: url(page)) } == .badRequest)
  }

  @Test func deactivatingErasesTheStoreAndEndsEveryUse() async throws {
    let (simulation, device, session) = try await Simulation.started()
    try await device.deactivate()
    #expect((device.state, device.isActivated) == (.wiped, false))
    #expect(await failure { try await session.text() } == .deviceWiped)
    try await device.deactivate()
    #expect(try await simulation.activate(at: device.store.directory).id != device.id)
  }

  @Test func deactivatingChangesNothingUnlessTheGatewayIsTold() async throws {
    let (simulation, device, _) = try await Simulation.started()
    await simulation.goOffline()
    #expect(await failure { try await device.deactivate() } == .gatewayUnreachable)
    #expect((device.state, device.isActivated) == (.authorized, true))
    await simulation.goOnline()
    await device.lock()
    #expect(await failure { try await device.deactivate() } == .passwordRequired)
  }

  @Test(arguments: ["block", "lock", "expire"])
  func aDeviceThatIsShutOutCanStillDeactivate(action: String) async throws {
    let (simulation, device, _) = try await Simulation.started()
    switch action {
    case "block": await simulation.block()
    case "lock": await simulation.lock()
    default: await simulation.expireCertificates()
    }
    try await device.deactivate()
    #expect(!SecureStore.exists(at: device.store.directory))
  }

  @Test func theStateFollowsAWipeOfTheStore() async throws {
    let (simulation, device, session) = try await Simulation.started()
    simulation.respond(to: page, with: .noAnswer)
    async let running = failure { try await session.text() }
    try await simulation.nextRequest()
    var channel = PushChannel(device: device).makeAsyncIterator()
    _ = await channel.next()
    var events = device.events.makeAsyncIterator()
    _ = await events.next()

    try device.store.wipe()
    #expect(device.state == .wiped)
    #expect(await failure { try await device.authToken() } == .deviceWiped)
    #expect(await running == .deviceWiped)
    #expect(await channel.next() == .closed(token: "simulated-channel-1"))
    #expect(await [events.next(), events.next()].contains(.state(.wiped)))
  }

  @Test func theStateFollowsAWipeByAnotherInstanceAtTheNextTask() async throws {
    let (_, device, _) = try await Simulation.started()
    try SecureStore(at: device.store.directory).wipe()
    #expect(await failure { try await device.authToken() } == .deviceWiped)
    #expect(device.state == .wiped)
  }

  @Test func theAppCanLockAndUnlockTheStoreAlone() async throws {
    let (_, device, session) = try await Simulation.started()
    device.store.lock()
    #expect(await failure { try await session.text() } == .localError)
    try device.store.unlock(password: Simulation.password)
    #expect(device.state == .authorized)
    #expect(try await session.text() == "hello")
  }
}
