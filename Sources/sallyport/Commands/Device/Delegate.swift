import SallyportClient
import SallyportConfiguration
import SallyportPolicy
import SallyportSecureStore

extension Command {
  static let delegate = Command(
    name: "delegate", summary: "Take an authentication delegate's password once, and unlock this user's other apps",
    options: [.usualStore, .via], example: "sallyport delegate --store ~/.sallyport", run: asyncCommand(runDelegate))
}

@NetworkActor private func runDelegate(_ arguments: Arguments) async throws(CommandFailure) {
  let device = try arguments.lockedDevice()
  guard device.hasPassword else {
    throw .failed("the store has no password, and a delegate that its saved key has opened unlocks no others")
  }
  // A store that needs an unlock key refuses any password untried.
  let password = device.store.knownPasswordStatus.needsUnlockKey ? "" : try arguments.storePassword()
  let stop = StopRequest(atHangup: true)
  do {
    try await device.unlock(password: password)
    try await device.requireServingAsDelegate()
  } catch {
    // The last view may have let it unlock others before the gateway's answer came.
    await device.lock()
    throw CommandFailure(error)
  }
  await device.finishLinking()
  Terminal.note("sallyport: \(device.app ?? "") is ready, and unlocks this user's other apps".printable)

  let serving = Task {
    await device.waitWhileServingAsDelegate()
    guard !Task.isCancelled else { return }
    Terminal.note("sallyport: \(reasonForEnd(in: device.state))")
    stop.request(status: device.state == .idleLocked ? 0 : 1)
  }
  let status = await stop.status()
  serving.cancel()
  await device.lock()
  Terminal.note("sallyport: the delegate is locked, and so are the apps that it has unlocked")
  if status != 0 { throw .alreadyReported }
}

private func reasonForEnd(in state: Device.State) -> String {
  switch state {
  case .authorized: "the administrator no longer lists this app as an authentication delegate"
  case .idleLocked: "the idle time has passed"
  default: "the device's state is now \(state.rawValue)"
  }
}
