import FoundationEssentials
import SallyportClient
import SallyportTesting
import Testing

@testable import NotesApp

/// The app's screens, on a simulated gateway. The time limit ends a test that waits for a screen which never comes.
@MainActor @Suite(.timeLimit(.minutes(1))) struct NotesAppTests {
  let simulation: Simulation
  let settings: NotesApp.Settings
  let notes = [Note(id: 1, text: "Buy milk")]

  init() throws {
    simulation = try Simulation()
    settings = NotesApp.Settings(
      store: simulation.makeStoreDirectory(), gateway: simulation.gateway,
      server: URL(string: "https://notes.corp.example")!)
    simulation.respond(to: "https://notes.corp.example/notes.json", with: try .json(notes))
    simulation.respond(to: "https://notes.corp.example/subscription.json", method: "PUT", with: .init(status: 204))
  }

  /// Returns an app that shows the server's notes, and has sent its subscription.
  func signedInApp() async throws -> NotesApp {
    let app = try NotesApp(settings)
    await app.signIn(user: "erin", accessKey: Simulation.accessKey, password: "secret")
    try await app.wait(for: .show(.notes(notes)))
    while try await simulation.nextRequest().method != "PUT" {}
    return app
  }

  @Test func aMistypedKeyCanBeCorrected() async throws {
    let app = try NotesApp(settings)
    try await app.wait(for: .show(.signIn))
    await app.signIn(user: "erin", accessKey: "typo", password: "first")
    try await app.wait(for: .alert("The user, access key and app don't match a key that can be used."))
    await app.signIn(user: "erin", accessKey: Simulation.accessKey, password: "second")
    try await app.wait(for: .show(.notes(notes)))
  }

  @Test func aPushBringsNewNotes() async throws {
    let app = try await signedInApp()
    #expect(try simulation.requests.last?.json(as: [String: String].self)["token"] == "simulated-channel-1")

    let more = notes + [Note(id: 2, text: "Call Pat")]
    simulation.respond(to: "https://notes.corp.example/notes.json", with: try .json(more))
    try await simulation.push("changed")
    try await app.wait(for: .show(.notes(more)))
  }

  @Test func aServersErrorIsShown() async throws {
    let app = try await signedInApp()
    simulation.respond(to: "https://notes.corp.example/notes.json", with: .init(status: 503))
    await app.refresh()
    try await app.wait(for: .alert("https://notes.corp.example/notes.json answered with status 503"))
  }

  @Test func theNextStartShowsTheSavedNotesOffline() async throws {
    try await signedInApp().quit()
    await simulation.goOffline()

    let app = try NotesApp(settings)
    try await app.wait(for: .show(.password))
    await app.unlock(password: "wrong")
    try await app.wait(for: .alert("the password is wrong"))
    await app.unlock(password: "secret")
    try await app.wait(for: .show(.notes(notes)))
  }

  @Test func anUnusedAppLocksItself() async throws {
    let app = try await signedInApp()
    await simulation.setIdleLock(after: .seconds(300))
    await simulation.advance(by: .seconds(300))
    try await app.wait(for: .show(.password))
    await app.unlock(password: "secret")
    try await app.wait(for: .show(.notes(notes)))
  }

  @Test func aBlockHidesTheNotesUntilItIsLifted() async throws {
    let app = try await signedInApp()
    await simulation.block()
    try await app.wait(for: .show(.blocked))
    await simulation.unblock()
    try await app.wait(for: .show(.notes(notes)))
  }

  @Test func anAdministratorsLockTakesAnUnlockKey() async throws {
    let app = try await signedInApp()
    await simulation.lock()
    try await app.wait(for: .show(.unlockKey))
    await app.unlock(password: "secret", unlockKey: Simulation.unlockKey)
    try await app.wait(for: .show(.notes(notes)))
  }

  @Test func anExpiredDeviceSignsInAgainWithItsPassword() async throws {
    let app = try await signedInApp()
    await simulation.expireCertificates()
    try await app.wait(for: .show(.expired))
    await app.signIn(user: "erin", accessKey: Simulation.accessKey, password: "secret")
    try await app.wait(for: .show(.notes(notes)))
  }

  @Test func anOldVersionIsToldWhereToUpdate() async throws {
    let app = try await signedInApp()
    let url = URL(string: "https://apps.corp.example/notes")
    await simulation.setEntitled(false, updateURL: url)
    try await app.wait(for: .show(.notEntitled(updateURL: url)))
  }

  @Test(arguments: [true, false])
  func aWipeAndSigningOutEraseTheNotes(byAdministrator: Bool) async throws {
    let app = try await signedInApp()
    if byAdministrator { await simulation.wipe() } else { await app.signOut() }
    try await app.wait(for: .show(.wiped))
    #expect(try FileManager.default.contentsOfDirectory(atPath: settings.store).isEmpty)
  }
}

extension NotesApp {
  /// Waits until the app gives this update, and passes over those before it.
  func wait(for update: Update) async throws {
    try #require(await updates.contains(update), "the app never gave \(update)")
  }
}
