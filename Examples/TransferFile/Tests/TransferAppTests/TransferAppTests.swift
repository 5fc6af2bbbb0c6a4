import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import Testing

@testable import TransferApp

/// The app as a viewer, beside a mail app that the simulation plays. The time limit ends a test that waits for a
/// message which never comes.
@MainActor @Suite(.timeLimit(.minutes(1))) struct TransferAppTests {
  let simulation: Simulation
  let store: String
  let mail = LocalService(id: TransferService.id, version: TransferService.version, app: "com.example.mail")
  let viewer = LocalService(id: TransferService.id, version: TransferService.version, app: "com.example.viewer")

  init() throws {
    simulation = try Simulation()
    store = simulation.makeStoreDirectory()
  }

  func startedApp() async -> TransferApp {
    let app = TransferApp(id: viewer.app, store: store, gateway: simulation.gateway)
    await app.start()
    return app
  }

  /// Returns an app that is unlocked, and has the file `plan.txt`.
  func activatedApp() async throws -> TransferApp {
    let app = await startedApp()
    await app.activate(user: "erin", accessKey: Simulation.accessKey, password: "secret")
    try await app.wait(for: "The app is unlocked.")
    await app.write("Buy milk", toFile: "plan.txt")
    await simulation.synchronize()
    return app
  }

  // MARK: Activation

  @Test(arguments: [(true, "The app is unlocked."), (false, "The activation was declined in the other app.")])
  func anotherAppActivatesThisOneIfTheUserAgrees(agrees: Bool, message: String) async throws {
    let other = try await simulation.makeVoucher(for: [viewer.app], app: mail.app) { _ in agrees }
    let app = await startedApp()
    await app.activateWithoutKey(password: "secret")
    try await app.wait(for: message)
    #expect(Device.isActivated(store: store) == agrees)
    await other.lock()
  }

  @Test func theFirstAppNeedsAKey() async throws {
    let app = await startedApp()
    await app.activateWithoutKey(password: "secret")
    try await app.wait(for: "No app offers to activate this one. Start and unlock one, or use an access key.")
  }

  @Test(arguments: [true, false])
  func thisAppAsksItsUserBeforeItVouches(agrees: Bool) async throws {
    await simulation.allowEasyActivation(of: [mail.app], by: viewer.app)
    let app = try await activatedApp()
    let otherStore = simulation.makeStoreDirectory()
    let voucher = try #require(try await Device.vouchers(forStore: otherStore).first)

    async let other = try? Device.activate(store: otherStore, password: "other", app: mail.app, vouchedBy: voucher)
    try await app.wait(for: "asks to be activated as com.example.mail.")
    app.answer(agrees)
    #expect(await other?.user == (agrees ? "erin" : nil))
  }

  // MARK: Unlocking

  @Test func aDelegateUnlocksTheAppAndThePasswordWorksWithoutIt() async throws {
    let delegate = try await simulation.makeDelegate(app: mail.app)
    try await activatedApp().quit()

    let app = await startedApp()
    try await app.wait(for: "Another app has unlocked this one.")
    await delegate.lock()
    try await app.wait(for: "The app is locked.")
    await app.unlock()
    try await app.wait(for: "No other app can unlock this one now.")
    await app.unlock(password: "secret")
    try await app.wait(for: "The app is unlocked.")
  }

  // MARK: Sending

  @Test func aFileIsSentOffline() async throws {
    let other = try await simulation.makeProvider(of: mail) { request, store in
      try store.moveItem(at: request.files[0], to: "received")
      return ServiceResponse()
    }
    let app = try await activatedApp()
    await simulation.goOffline()

    await app.listApps()
    try await app.wait(for: "com.example.mail takes files, and is running.")
    await app.send(file: "plan.txt", to: mail.app)
    try await app.wait(for: "Sent plan.txt to com.example.mail.")
    #expect(try other.store.contents(ofFile: "received") == Data("Buy milk".utf8))
  }

  @Test func theUserLearnsWhyAFileWasNotSent() async throws {
    let other = try await simulation.makeProvider(of: mail) { _, _ in throw Simulation.crash }
    let app = try await activatedApp()
    func expectFailure(_ message: String) async throws {
      await app.send(file: "plan.txt", to: mail.app)
      try await app.wait(for: message)
    }

    try await expectFailure("The other app stopped before it had answered.")
    await other.lock()
    try await expectFailure("The other app is locked.")
    await other.localServices.withdraw(mail.id, version: mail.version)
    try await expectFailure("The other app is not running.")
    await simulation.setEntitled(false, toApp: mail.app)
    try await expectFailure("Your administrator does not allow that.")
  }

  // MARK: Receiving

  @Test func aFileIsReceivedAndReplacesNone() async throws {
    await simulation.setLocalServices([viewer])
    let other = try await simulation.makeDevice(app: mail.app)
    let app = try await activatedApp()
    for name in ["letter.txt", "plan.txt"] { try other.store.write(Data("Call Pat".utf8), toFile: name) }

    try await TransferService(device: other).send("letter.txt", to: viewer.app)
    try await app.wait(for: #"Received "letter.txt" from com.example.mail."#)
    await app.show(file: "letter.txt")
    try await app.wait(for: "Call Pat")

    let error = try await #require(throws: ClientError.self) {
      try await TransferService(device: other).send("plan.txt", to: viewer.app)
    }
    #expect(sentence(for: error) == #"The other app says: "A file of that name is there already.""#)
    await app.show(file: "plan.txt")
    try await app.wait(for: "Buy milk")
  }
}

extension TransferApp {
  /// Waits until the app gives a message with this text in it, and passes over those before it.
  func wait(for text: String) async throws {
    for await message in messages where message.contains(text) { return }
    try #require(Bool(false), "the app never said: \(text)")
  }
}
