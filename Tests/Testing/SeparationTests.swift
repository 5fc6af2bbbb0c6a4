import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import TestSupport
import Testing

/// A simulated device can never be taken for a real one, nor open a real store.
@Suite(.timeLimit(.minutes(1))) struct SeparationTests {
  private let scratch: Scratch

  init() throws {
    scratch = try Scratch()
  }

  @Test func aSimulatedDeviceSaysSoInAllThatItGives() async throws {
    let (_, device, _) = try await Simulation.started()
    #expect(device.isSimulated)
    #expect(device.id == "simulated-1")
    #expect(try await device.authToken(challenge: "nonce") == "simulated-token.simulated-1.nonce")
  }

  @Test func aSimulationNeitherOpensNorMakesAStoreOutsideItsFolder() async throws {
    let simulation = try Simulation()
    let real = try SecureStore.create(at: "\(scratch.folder)/real", password: "first")
    #expect(try !Device(store: real.directory).isSimulated)
    for directory in [real.directory, "\(scratch.folder)/new", try Simulation().makeStoreDirectory()] {
      #expect(await failure { try await simulation.activate(at: directory) } == .badRequest)
      let login = await failure {
        try await Device.login(store: directory, password: "first", gateway: simulation.gateway) { _ in }
      }
      #expect(login == .badRequest)
    }
    #expect(try FileManager.default.contentsOfDirectory(atPath: scratch.folder) == ["real"])

    // Not by a link or a path that leads out of the folder either.
    let link = simulation.makeStoreDirectory()
    try FileManager.default.createSymbolicLink(atPath: link, withDestinationPath: real.directory)
    for directory in [link, "\(link)/../real"] {
      #expect(await storeFailure { try Device(store: directory) } == .unsupportedFormat)
      #expect(await storeFailure { try await simulation.activate(at: directory) } == .unsupportedFormat)
    }
    #expect(real.isUnlocked)
  }

  @Test func aSimulatedStoreOpensNowhereElse() async throws {
    let (_, device, _) = try await Simulation.started()
    try device.store.changePassword(from: Simulation.password, to: "new")
    let copy = "\(scratch.folder)/copy"
    try FileManager.default.copyItem(atPath: device.store.directory, toPath: copy)
    #expect(await storeFailure { try Device(store: copy) } == .unsupportedFormat)
    #expect(await storeFailure { try SecureStore.create(at: copy, password: "new") } == .unsupportedFormat)
    #expect(!Device.isActivated(store: copy))
  }

  @Test func aRealGatewayGetsNoSimulatedStore() async throws {
    let simulation = try Simulation()
    let directory = simulation.makeStoreDirectory()
    let code = await failure {
      try await Device.activate(
        store: directory, password: "pw", gateway: Gateway(url("https://127.0.0.1:1")), user: "erin", accessKey: "key",
        app: "mail")
    }
    #expect(code == .badRequest)
    #expect(!FileManager.default.fileExists(atPath: directory))
    withExtendedLifetime(simulation) {}
  }

  @Test func aSimulatedPasswordHasScryptsLeastCost() throws {
    let store = try Simulation().makeStore()
    try store.changePassword(from: Simulation.password, to: "new")
    #expect(Array(try Data(contentsOf: URL(filePath: "\(store.directory)/key"))[13..<16]) == [1, 1, 1])
  }

  @Test func theFolderOfASimulationThatIsStillHeldGoesAtExit() async throws {
    await #expect(processExitsWith: .success) { [note = scratch.path("folder") as String] in
      let simulation = Unmanaged.passRetained(try Simulation()).takeUnretainedValue()
      try Data(simulation.makeStore().directory.utf8).write(to: URL(filePath: note))
    }
    #expect(try !FileManager.default.fileExists(atPath: scratch.text("folder")))
  }

  @Test func theFolderGoesWithItsLastUser() throws {
    var store: SecureStore? = try Simulation().makeStore()
    let directory = try #require(store?.directory)
    #expect(store?.isUnlocked == true)
    store = nil
    #expect(!FileManager.default.fileExists(atPath: URL(filePath: directory).deletingLastPathComponent().path))
  }
}
