import FoundationEssentials
import SallyportClient

/// The app without its user interface. It takes the user's actions, follows the device, and says what to show.
///
/// Nothing here knows of tests. They give it a simulation's gateway and folder in its `Settings`.
@MainActor package final class NotesApp {
  package struct Settings: Sendable {
    let store: String
    let gateway: Gateway
    let server: URL
    let serverTrust: Trust

    package init(store: String, gateway: Gateway, server: URL, serverTrust: Trust = .system) {
      self.store = store
      self.gateway = gateway
      self.server = server
      self.serverTrust = serverTrust
    }
  }

  /// What the user interface has to do.
  package enum Update: Equatable, Sendable {
    case show(Screen)
    /// A sentence about something that has failed.
    case alert(String)
  }

  private static let id = "com.example.notes"

  package let updates: AsyncStream<Update>
  private let userInterface: AsyncStream<Update>.Continuation
  private let settings: Settings
  private var screen: Screen?
  private var device: Device?
  private var notebook: Notebook?
  private var stateTask: Task<Void, Never>?
  /// The task that loads the notes and follows pushes. It runs while the device is authorised.
  private var notesTask: Task<Void, Never>?

  package init(_ settings: Settings) throws {
    self.settings = settings
    (updates, userInterface) = AsyncStream.makeStream()
    if Device.isActivated(store: settings.store) { follow(try Device(store: settings.store)) } else { show(.signIn) }
  }

  // MARK: The user's actions

  package func signIn(user: String, accessKey: String, password: String) async {
    await alertingOnError {
      let device = try await Device.activate(
        store: settings.store, password: password, gateway: settings.gateway, user: user, accessKey: accessKey,
        app: Self.id, replacing: true)
      follow(device)
    }
  }

  package func unlock(password: String, unlockKey: String? = nil) async {
    await alertingOnError { try await device?.unlock(password: password, unlockKey: unlockKey) }
  }

  package func refresh() async {
    await alertingOnError {
      try await notebook?.fetch()
      try await showSavedNotes()
    }
  }

  package func signOut() async {
    await alertingOnError { try await device?.deactivate() }
  }

  package func quit() async {
    stateTask?.cancel()
    notesTask?.cancel()
    await device?.lock()
    userInterface.finish()
  }

  // MARK: Following the device

  private func follow(_ device: Device) {
    self.device = device
    notebook = nil
    stateTask?.cancel()
    stateTask = Task {
      for await case .state(let state) in device.events { stateChanged(to: state, on: device) }
    }
  }

  private func stateChanged(to state: Device.State, on device: Device) {
    notesTask?.cancel()
    switch state {
    case .authorized: notesTask = Task { await alertingOnError { try await followNotes(on: device) } }
    case .passwordRequired, .idleLocked, .offlineLocked: show(.password)
    case .locked: show(.unlockKey)
    case .blocked: show(.blocked)
    case .notEntitled: show(.notEntitled(updateURL: device.updateURL))
    case .wiped: show(.wiped)
    case .expired: show(.expired)
    }
  }

  /// Shows the saved notes at once, and the server's when the channel opens and after each push.
  private func followNotes(on device: Device) async throws {
    if notebook == nil {
      notebook = try await Notebook(on: device, server: settings.server, trust: settings.serverTrust)
    }
    try await showSavedNotes()
    for await event in PushChannel(device: device) {
      switch event {
      case .opened(let token, let host):
        await refresh()
        await alertingOnError { try await notebook?.subscribe(token: token, host: host) }
      case .message: await refresh()
      case .error(_, let description): userInterface.yield(.alert(description))
      case .closed, .pingFailed: break
      }
    }
  }

  private func showSavedNotes() async throws {
    // The device may have been locked or blocked while the notes were read.
    guard let notes = try await notebook?.savedNotes(), device?.state == .authorized else { return }
    show(.notes(notes))
  }

  private func show(_ screen: Screen) {
    guard screen != self.screen else { return }
    self.screen = screen
    userInterface.yield(.show(screen))
  }

  private func alertingOnError(_ work: () async throws -> Void) async {
    do { try await work() } catch {
      // Work that a lock has cancelled needs no alert, since the screen says why.
      if !Task.isCancelled { userInterface.yield(.alert("\(error)")) }
    }
  }
}
