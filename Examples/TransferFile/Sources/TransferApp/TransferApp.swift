import FoundationEssentials
import SallyportClient
import SallyportSecureStore

/// The app without its user interface. It takes the user's actions, and answers with sentences.
///
/// Its id is a setting, so that one program can run as either of two apps.
@MainActor package final class TransferApp {
  /// What the user interface has to show.
  package let messages: AsyncStream<String>
  private let userInterface: AsyncStream<String>.Continuation
  private let id: String
  private let store: String
  private let gateway: Gateway
  private var device: Device?
  private var stateTask: Task<Void, Never>?
  /// Where the user's answer goes, while another app waits to be activated.
  private var pendingAnswer: AsyncStream<Bool>.Continuation?

  package init(id: String, store: String, gateway: Gateway) {
    self.id = id
    self.store = store
    self.gateway = gateway
    (messages, userInterface) = AsyncStream.makeStream()
  }

  /// Opens the app, and unlocks it without a password if a delegate can do that.
  package func start() async {
    guard Device.isActivated(store: store) else {
      return say("Welcome. Type: activate USER ACCESS-KEY NEW-PASSWORD, or without a key: activate NEW-PASSWORD")
    }
    await reportingErrors {
      let device = try Device(store: store)
      // If this fails, the device stays locked, and so the user is asked for the password.
      try? await device.unlockWithDelegate()
      try await adopt(device)
    }
  }

  package func quit() async {
    stateTask?.cancel()
    await device?.lock()
    userInterface.finish()
  }

  // MARK: Activation

  package func activate(user: String, accessKey: String, password: String) async {
    await reportingErrors {
      try await adopt(
        Device.activate(store: store, password: password, gateway: gateway, user: user, accessKey: accessKey, app: id))
    }
  }

  /// Activates this app through one that is activated already, which asks the user.
  package func activateWithoutKey(password: String) async {
    await reportingErrors {
      guard var voucher = try await Device.vouchers(forStore: store).first else {
        return say("No app offers to activate this one. Start and unlock one, or use an access key.")
      }
      // This app knows its gateway, and so need not take the other app's word for it.
      voucher.gateway = gateway
      say("Answer the question in \(voucher.app.debugDescription).")
      try await adopt(Device.activate(store: store, password: password, app: id, vouchedBy: voucher))
    }
  }

  /// Takes the user's answer to the question whether another app may be activated.
  package func answer(_ agrees: Bool) {
    guard let pendingAnswer else { return say("No app is waiting for an answer.") }
    pendingAnswer.yield(agrees)
  }

  private func askUser(_ request: ActivationConsentRequest) async -> Bool {
    let (answers, continuation) = AsyncStream<Bool>.makeStream()
    pendingAnswer = continuation
    defer { pendingAnswer = nil }
    say("Process \(request.processID) asks to be activated as \(request.app). Type yes if you started it, or no.")
    for await agrees in answers { return agrees }
    say("The other app has stopped waiting.")
    return false
  }

  // MARK: Locking

  /// Without a password, it asks the authentication delegates.
  package func unlock(password: String? = nil) async {
    await withDevice { device in
      if let password { try await device.unlock(password: password) } else { try await device.unlockWithDelegate() }
    }
  }

  package func lock() async {
    await withDevice { await $0.lock() }
  }

  // MARK: Files

  package func write(_ text: String, toFile name: String) async {
    await withDevice { device in
      try device.store.write(Data(text.utf8), toFile: name)
      say("Saved \(name).")
    }
  }

  package func show(file name: String) async {
    await withDevice { say(String(decoding: try $0.store.contents(ofFile: name), as: UTF8.self).debugDescription) }
  }

  package func send(file name: String, to app: String) async {
    await withDevice { device in
      try await TransferService(device: device).send(name, to: app)
      say("Sent \(name) to \(app).")
    }
  }

  /// Says which other apps take files, and which can unlock this one.
  package func listApps() async {
    await withDevice { device in
      let others = TransferService(device: device).providers
      if others.isEmpty { say("No other app is known to take files.") }
      for other in others {
        say("\(other.app) takes files, and is \(device.localServices.isRunning(other) ? "running" : "not running").")
      }
      for delegate in device.authenticationDelegates { say("\(delegate) can unlock this app.") }
    }
  }

  // MARK: The device

  /// Makes this app's offers to the others, and reports the device's states. The offers don't wait for an unlock, so
  /// that the others can tell a locked app from a missing one.
  private func adopt(_ device: Device) async throws {
    self.device = device
    try await device.offerActivation { [weak self] request in await self?.askUser(request) ?? false }
    try await TransferService(device: device).provide { [userInterface] name, sender in
      userInterface.yield("Received \(name.debugDescription) from \(sender).")
    }
    stateTask = Task {
      for await case .state(let state) in device.events {
        say(sentence(for: state, byDelegate: device.isUnlockedByDelegate))
      }
    }
  }

  /// Runs one of the user's actions, which postpones the idle lock.
  private func withDevice(_ action: (Device) async throws -> Void) async {
    guard let device else { return say("Activate the app first.") }
    device.noteActivity()
    await reportingErrors { try await action(device) }
  }

  private func reportingErrors(_ work: () async throws -> Void) async {
    do { try await work() } catch { say(sentence(for: error)) }
  }

  private func say(_ message: String) {
    userInterface.yield(message)
  }
}
