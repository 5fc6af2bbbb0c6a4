import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(1))) final class LocalServiceTests: Sendable {
  let service = LocalService(id: "com.example.print", version: "1.0", app: "printer")
  let simulation: Simulation
  let caller: Device

  init() async throws {
    simulation = try Simulation()
    caller = try await simulation.makeDevice(app: "mail")
  }

  /// A provider that answers with what it was sent.
  func makeEcho(user: String = "erin") async throws -> Device {
    try await simulation.makeProvider(of: service, user: user) { request, _ in
      ServiceResponse(
        parameters: Data("\(request.app) \(request.method) ".utf8) + request.parameters, files: request.files)
    }
  }

  @discardableResult func call(files: [String] = [], parameters: Data = Data()) async throws -> ServiceResponse {
    try await caller.localServices.call(service, method: "print", parameters: parameters, files: files)
  }

  func inbox(of device: Device) -> [String] { (try? device.store.contentsOfDirectory(at: ".sallyport/inbox")) ?? [] }

  @Test(arguments: [true, false]) func filesAndParametersGoThereAndBack(isOnline: Bool) async throws {
    let provider = try await makeEcho()
    if !isOnline { await simulation.goOffline() }
    var random = SeededGenerator(seed: 1)
    let sizes = [0, 1, 262_143, 262_144, 262_145, 600_000]
    let contents = sizes.map { size in Data((0..<size).map { _ in UInt8(truncatingIfNeeded: random.next()) }) }
    let names = sizes.map { "\($0) r\u{E9}sum\u{E9}\n\"*.pdf" }
    try caller.store.createDirectory(at: "out", withIntermediateDirectories: false)
    for (name, content) in zip(names, contents) { try caller.store.write(content, toFile: "out/\(name)") }

    let answer = try await call(files: names.map { "out/\($0)" }, parameters: Data([0, 255]))
    #expect(answer.parameters == Data("mail print ".utf8) + [0, 255])
    let folder = try #require(caller.store.contentsOfDirectory(at: "Inbox").first)
    #expect(answer.files == names.map { "Inbox/\(folder)/\($0)" })
    #expect(try answer.files.map(caller.store.contents) == contents)
    #expect(inbox(of: provider) == [] && inbox(of: caller) == [])
  }

  @Test func aHandlerKeepsAFileByMovingIt() async throws {
    let provider = try await simulation.makeProvider(of: service) { request, store in
      try store.moveItem(at: request.files[0], to: "kept")
      return ServiceResponse()
    }
    try caller.store.write(Data("text".utf8), toFile: "a")
    #expect(try await call(files: ["a"]) == ServiceResponse())
    #expect(try provider.store.contents(ofFile: "kept") == Data("text".utf8))
    #expect(!caller.store.fileExists(at: "Inbox"))
  }

  @Test func discoveryFollowsTheAdministratorAndTheRunningApps() async throws {
    let services = caller.localServices
    #expect(services.providers(of: service.id) == [])
    let absent = LocalService(id: service.id, version: "2.0", app: "absent")
    await simulation.setLocalServices([absent, LocalService(id: service.id, app: "mail")])
    let provider = try await makeEcho()
    #expect(services.providers(of: service.id) == [service, absent])
    #expect(services.providers(of: service.id, version: "2.0") == [absent])
    #expect(services.isRunning(service) && !services.isRunning(absent))
    #expect(await failure { try await services.call(absent, method: "print") } == .providerMissing)

    await provider.localServices.withdraw(service.id, version: service.version)
    #expect(!services.isRunning(service))
    #expect(await failure { try await call() } == .providerMissing)
  }

  @Test func nothingIsServedUnlessTheAdministratorListsIt() async throws {
    let provider = try await makeEcho()
    await simulation.setLocalServices([])
    #expect(await failure { try await call() } == .notEntitled)
    await simulation.setLocalServices([service])
    try await call()
    await simulation.setEntitled(false, toApp: "mail")
    #expect(await failure { try await call() } == .notEntitled)
    withExtendedLifetime(provider) {}
  }

  /// The caller has been closed since before the change, and has the view that it saved.
  @Test(arguments: [true, false]) func theProviderRefusesWhatAStaleCallerStillAllows(withdrawsApp: Bool) async throws {
    let provider = try await makeEcho()
    await caller.lock()
    if withdrawsApp {
      await simulation.setEntitled(false, toApp: "mail")
    } else {
      await simulation.setLocalServices([LocalService(id: "other", app: "printer")])
    }
    await simulation.goOffline()
    try await caller.unlock(password: Simulation.password)
    #expect(caller.localServices.providers(of: service.id) == [service])
    let error = await #expect(throws: ClientError.self) { try await self.call() }
    #expect(error?.code == .notEntitled)
    #expect(error?.description.hasPrefix("the app printer has refused") == true)
    withExtendedLifetime(provider) {}
  }

  @Test func anotherUsersAppIsNotCalled() async throws {
    let provider = try await makeEcho(user: "mallory")
    await #expect(throws: ClientError(.notEntitled, "the two apps are not activated for the same user")) {
      try await self.call()
    }
    withExtendedLifetime(provider) {}
  }

  @Test func aLockedProviderIsNamedAsSuch() async throws {
    let provider = try await makeEcho()
    await provider.lock()
    #expect(await failure { try await call() } == .providerLocked)
    await provider.localServices.withdraw(service.id, version: service.version)

    let started = try provider.reopened()
    try await started.localServices.provide(service.id, version: service.version) { _ in ServiceResponse() }
    #expect(await failure { try await call() } == .providerLocked)
    try await started.unlock(password: Simulation.password)
    try await call()
  }

  @Test func anUnlockedProcessOfTheProviderIsPreferredToALockedOne() async throws {
    let locked = try await makeEcho()
    await locked.lock()
    let unlocked = try await makeEcho()
    for _ in 0..<3 { try await call() }
    withExtendedLifetime((locked, unlocked)) {}
  }

  @Test func aLockDuringTheRequestKeepsTheAnswerBack() async throws {
    let provider = try await makeEcho()
    try await provider.localServices.provide(service.id, version: service.version) { [weak provider] _ in
      await provider?.lock()
      return ServiceResponse(parameters: Data("secret".utf8))
    }
    try caller.store.write(Data("text".utf8), toFile: "a")
    #expect(await failure { try await call(files: ["a"]) } == .providerDied)
    withExtendedLifetime(provider) {}
  }

  @Test func movingFilesPostponesTheIdleLockOfBothApps() async throws {
    await simulation.setIdleLock(after: .seconds(600))
    let provider = try await simulation.makeProvider(of: service) { [simulation] request, _ in
      await simulation.advance(by: .seconds(400))
      return ServiceResponse(files: request.files)
    }
    try caller.store.write(Data("text".utf8), toFile: "a")
    try await call(files: ["a"])
    await simulation.synchronize()
    await simulation.advance(by: .seconds(400))
    #expect(caller.state == .authorized && provider.state == .authorized)
  }

  @Test func aWipeOfTheProviderEndsARequestInItsHandler() async throws {
    let (started, cancelled) = (Signal(), Signal())
    let provider = try await simulation.makeProvider(of: service) { _, _ in
      started.send()
      await Signal().wait()
      cancelled.send()
      return ServiceResponse()
    }
    async let code = failure { try await self.call() }
    await started.wait()
    try await provider.deactivate()
    #expect(await code == .providerDied)
    await cancelled.wait()
  }

  @Test(arguments: ["a", "a/b", "../b"]) func aWrongFolderForTheAnswerIsRefusedBeforeTheRequest(folder: String)
    async throws
  {
    let provider = try await simulation.makeProvider(of: service) { _, _ in
      Issue.record("the handler has run")
      return ServiceResponse()
    }
    try caller.store.write(Data(), toFile: "a")
    #expect(
      await failure { try await caller.localServices.call(service, method: "", savingFilesIn: folder) } == .badRequest)
    withExtendedLifetime(provider) {}
  }

  @Test func anAnswerThatCannotBeSentSaysWhy() async throws {
    let provider = try await simulation.makeProvider(of: service) { request, _ in
      #expect(request.fileNames == ["\u{301}a"])
      return ServiceResponse(parameters: Data(count: (1 << 20) + 1))
    }
    try caller.store.write(Data(), toFile: "\u{301}a")
    let error = await #expect(throws: ClientError.self) { try await self.call(files: ["\u{301}a"]) }
    #expect(error?.description.hasSuffix("can have 1 MiB of parameters and 256 files") == true)
    withExtendedLifetime(provider) {}
  }

  @Test func aCallerThatIsBlockedMeanwhileGetsNoAnswer() async throws {
    let provider = try await simulation.makeProvider(of: service) { [simulation] _, _ in
      await simulation.block()
      return ServiceResponse()
    }
    #expect(await failure { try await call() } == .deviceBlocked)
    withExtendedLifetime(provider) {}
  }

  @Test func onlyAServiceErrorsTextReachesTheCaller() async throws {
    struct Private: Error { let text = "secret" }
    let provider = try await simulation.makeProvider(of: service) { request, _ in
      switch request.method {
      case "jam": throw ServiceError(code: "paper_jam", message: "Tray 2 is jammed.")
      case "crash": throw Simulation.crash
      default: throw Private()
      }
    }
    let jam = await #expect(throws: ClientError.self) {
      try await self.caller.localServices.call(self.service, method: "jam")
    }
    #expect(jam?.code == .serviceFailed)
    #expect(jam?.underlyingError as? ServiceError == ServiceError(code: "paper_jam", message: "Tray 2 is jammed."))
    await #expect(throws: ClientError(.serviceFailed, "the app printer has failed")) { try await self.call() }
    #expect(await failure { try await caller.localServices.call(service, method: "crash") } == .providerDied)
    withExtendedLifetime(provider) {}
  }

  @Test func aCallerThatGivesUpCancelsTheHandler() async throws {
    let (started, cancelled) = (Signal(), Signal())
    let provider = try await simulation.makeProvider(of: service) { _, _ in
      started.send()
      await Signal().wait()
      cancelled.send()
      return ServiceResponse()
    }
    let task = Task { await failure { try await self.call() } }
    await started.wait()
    task.cancel()
    #expect(await task.value == .cancelled)
    await cancelled.wait()
    let impatient = {
      try await self.caller.localServices.call(self.service, method: "print", timeout: .milliseconds(50))
    }
    #expect(await failure(of: impatient) == .timedOut)
    withExtendedLifetime(provider) {}
  }

  @Test func limitsAreRefusedBeforeAnythingIsSent() async throws {
    let provider = try await makeEcho()
    try caller.store.createDirectory(at: "b", withIntermediateDirectories: false)
    for path in ["a", "b/a"] { try caller.store.write(Data(count: 100), toFile: path) }
    #expect(try await call(parameters: Data(repeating: 255, count: (1 << 20) - 11)).parameters.count == 1 << 20)
    #expect(await failure { try await call(parameters: Data(count: (1 << 20) + 1)) } == .tooLarge)
    #expect(await failure { try await call(files: Array(repeating: "a", count: 257)) } == .tooLarge)
    #expect(await failure { try await call(files: ["a", "b/a"]) } == .badRequest)
    #expect(await failure { try await call(files: ["missing"]) } == .localError)
    #expect(
      await failure { try await caller.localServices.call(service, method: "print", files: ["a"], maximumSize: 99) }
        == .tooLarge)
    try await provider.localServices.provide(service.id, version: service.version, maximumSize: 99) { _ in .init() }
    #expect(await failure { try await call(files: ["a"]) } == .tooLarge)
    #expect(!caller.store.fileExists(at: "Inbox"))
  }

  @Test func aHandlerCannotBeMadeToSendTheDevicesKey() async throws {
    let provider = try await simulation.makeProvider(of: service) { request, _ in
      ServiceResponse(files: [request.method])
    }
    let name = try #require(provider.store.contentsOfDirectory(at: ".sallyport/enrolment").first)
    for start in [".sallyport", "/./.sallyport/"] {
      let path = "\(start)/enrolment/\(name)"
      #expect(provider.store.fileExists(at: path))
      #expect(await failure { try await caller.localServices.call(service, method: path) } == .serviceFailed)
    }
  }

  @Test func callsRunAtOnceAndKeepTheirFilesApart() async throws {
    let provider = try await makeEcho()
    try await withThrowingTaskGroup(of: Void.self) { group in
      for number in 0..<12 {
        group.addTask {
          let content = Data(repeating: UInt8(number), count: 50_000)
          try self.caller.store.write(content, toFile: "\(number)")
          #expect(try await self.call(files: ["\(number)"]).files.map(self.caller.store.contents) == [content])
        }
      }
      try await group.waitForAll()
    }
    #expect(inbox(of: provider) == [])
  }
}
