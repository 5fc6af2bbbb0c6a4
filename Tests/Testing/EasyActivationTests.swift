import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import Testing

@Suite(.timeLimit(.minutes(1))) final class EasyActivationTests: Sendable {
  let simulation: Simulation
  let directory: String

  init() throws {
    simulation = try Simulation()
    directory = simulation.makeStoreDirectory()
  }

  func firstVoucher() async throws -> Voucher { try #require(await Device.vouchers(forStore: directory).first) }

  func activate(app: String = "notes", password: String? = "second", by voucher: Voucher) async throws -> Device {
    try await Device.activate(store: directory, password: password, app: app, vouchedBy: voucher)
  }

  @Test func aRunningAppVouchesOnceItsUserConsents() async throws {
    let mail = try await simulation.makeVoucher(for: ["notes"], app: "mail") { question in
      question.app == "notes" && question.processID == ProcessInfo.processInfo.processIdentifier
        && question.executable?.hasSuffix(".xctest") == true
    }
    let voucher = try await firstVoucher()
    #expect(voucher.app == "mail" && voucher.user == "erin" && voucher.gateway.urls == simulation.gateway.urls)
    let notes = try await activate(by: voucher)
    #expect(notes.state == .authorized && notes.user == "erin" && notes.id != mail.id)
    await notes.lock()
    try await notes.unlock(password: "second")
    #expect(await failure { try await activate(by: voucher) } == .alreadyActivated)
    #expect(notes.isActivated)
  }

  @Test func theNewAppEndsWithItsVoucherAndKeepsItsFiles() async throws {
    let mail = try await simulation.makeVoucher(for: ["notes"])
    let notes = try await activate(by: firstVoucher())
    try notes.store.write(Data("mine".utf8), toFile: "note")
    try await mail.deactivate()
    await simulation.synchronize()
    #expect(notes.state == .notEntitled && notes.needsActivation)
    let error = await #expect(throws: ClientError.self) { try await notes.authToken() }
    #expect(error?.description.hasPrefix("the app that vouched for this one has ended") == true)

    let again = try await Device.activate(
      store: directory, password: "second", gateway: simulation.gateway, user: "erin", accessKey: Simulation.accessKey,
      app: "notes", replacing: true)
    #expect(again.state == .authorized && !again.needsActivation)
    #expect(try again.store.contents(ofFile: "note") == Data("mine".utf8))
  }

  @Test func aRefusalLeavesNoStore() async throws {
    let mail = try await simulation.makeVoucher(for: ["notes"]) { question in
      #expect(question.app == "notes")
      return false
    }
    let voucher = try await firstVoucher()
    #expect(await failure { try await activate(by: voucher) } == .consentDenied)
    // The user is not asked about an app that they may not use.
    #expect(await failure { try await activate(app: "games", by: voucher) } == .notEntitled)
    try await mail.offerActivation { _ in true }
    await simulation.goOffline()
    #expect(await failure { try await activate(by: voucher) } == .gatewayUnreachable)
    await simulation.goOnline()
    await simulation.block()
    #expect(await failure { try await activate(by: voucher) } == .providerLocked)
    await mail.withdrawActivationOffer()
    #expect(await failure { try await activate(by: voucher) } == .providerMissing)
    #expect(!FileManager.default.fileExists(atPath: directory))
  }

  @Test func onlyUnlockedAppsThatMayVouchAreListedWithDelegatesFirst() async throws {
    let plain = try await simulation.makeDevice(app: "plain")
    try await plain.offerActivation { _ in true }
    #expect(try await Device.vouchers(forStore: directory).isEmpty)
    #expect(await failure { try await plain.voucher() } == .notEntitled)

    var apps: [Device] = []
    for app in ["a", "b", "c"] { apps.append(try await simulation.makeVoucher(for: ["notes"], app: app)) }
    await simulation.setAuthenticationDelegates(["c"])
    await apps[0].lock()
    #expect(try await Device.vouchers(forStore: directory).map(\.app) == ["c", "b"])
    #expect(try await activate(by: firstVoucher()).authenticationDelegates == ["c"])
    withExtendedLifetime(apps) {}
  }

  @Test func aProgramThatHasOpenedTheVoucherNeedsNoQuestion() async throws {
    await simulation.allowEasyActivation(of: ["notes"], by: "mail")
    let mail = try await simulation.makeDevice(app: "mail")
    let voucher = try await mail.voucher()
    await mail.lock()
    #expect(await failure { try await activate(by: voucher) } == .passwordRequired)
    try await mail.unlock(password: Simulation.password)
    #expect(try await activate(by: voucher).state == .authorized)
  }

  @Test func thePasswordPolicyIsCheckedBeforeTheUserIsAsked() async throws {
    var policy = PasswordPolicy()
    policy.minimumLength = 10
    await simulation.setPasswordPolicy(policy)
    let mail = try await simulation.makeVoucher(for: ["notes"]) { _ in false }
    let voucher = try await firstVoucher()
    #expect(voucher.passwordPolicy?.minimumLength == 10)
    #expect(await failure { try await activate(by: voucher) } == .passwordRefused)
    #expect(await failure { try await activate(password: nil, by: voucher) } == .passwordRequired)

    policy.isRequired = false
    await simulation.setPasswordPolicy(policy)
    try await mail.offerActivation { _ in true }
    #expect(try await !activate(password: nil, by: firstVoucher()).hasPassword)
  }

  @Test func theUserIsAskedOneQuestionAtATimeAndNotAfterTheAppHasGone() async throws {
    let (asked, withdrawn) = (Signal(), Signal())
    let mail = try await simulation.makeVoucher(for: ["notes"]) { _ in
      asked.send()
      await Signal().wait()
      withdrawn.send()
      return true
    }
    let voucher = try await firstVoucher()
    let first = Task { await failure { try await self.activate(by: voucher) } }
    await asked.wait()
    let other = simulation.makeStoreDirectory()
    #expect(
      await failure { try await Device.activate(store: other, password: "p", app: "notes", vouchedBy: voucher) }
        == .providerBusy)
    first.cancel()
    #expect(await first.value == .cancelled)
    await withdrawn.wait()
    withExtendedLifetime(mail) {}
  }
}
