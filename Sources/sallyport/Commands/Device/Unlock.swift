import SallyportClient
import SallyportConfiguration
import SallyportSecureStore

extension Command {
  static let unlock = Command(
    name: "unlock", summary: "Unlock this device with an administrator's key, or replace a forgotten password",
    options: [.usualStore, .unlockKey, .forgotPassword, .via],
    example: "sallyport unlock --store ~/.sallyport --key 7hq2m-x9c4t-k3wfa", run: asyncCommand(runUnlock))
}

extension Option {
  fileprivate static let unlockKey = Option(
    flag: "--key", valueName: "KEY", help: "The key from `sallyport device unlock-key`", isRequired: true)
  fileprivate static let forgotPassword = Option(
    flag: "--forgot-password", help: "Replace the password with \(StorePassword.newVariable), or one asked for")
}

private func runUnlock(_ arguments: Arguments) async throws(CommandFailure) {
  let device = try arguments.lockedDevice()
  let key = arguments.value(of: .unlockKey) ?? ""
  if arguments.has(.forgotPassword) {
    let password = try arguments.newPassword(for: device.store)
    try await mapFailure { try await device.recover(unlockKey: key, newPassword: password) }
    await device.finishLinking()
    return try Terminal.print("Unlocked, and the store has its new password.")
  }
  let isPasswordless = device.passwordPolicy?.isRequired == false && device.canAuthorizeAutonomously
  if !device.hasPassword || (isPasswordless && environmentValue(StorePassword.variable) == nil) {
    try await mapFailure { try await device.authorizeAutonomously(unlockKey: key) }
  } else {
    let password = try arguments.storePassword()
    guard !device.store.accepts(savedKey: password) else {
      throw .failed("that is the key from the keyring, and lifting a lock takes the store's password")
    }
    try await mapFailure { try await device.unlock(password: password, unlockKey: key) }
  }
  await device.finishLinking()
  try Terminal.print("Unlocked.")
}
