import SallyportConfiguration
import SallyportPolicy
import SallyportSecureStore

extension Command {
  static let storeInit = Command(
    name: "store init", summary: "Make a secure store in a new or empty folder", options: [.store.required],
    example: "sallyport store init --store vault", run: runInit)

  static let storePassword = Command(
    name: "store password", summary: "Change a store's password to \(StorePassword.newVariable), or one asked for",
    options: [.usualStore], example: "sallyport store password --store vault", run: runPassword)
}

private func runInit(_ arguments: Arguments) throws(CommandFailure) {
  let store = try arguments.newStore()
  try Terminal.print("Made a store in \(store.directory.quoted). Nothing in it can be recovered without the password.")
}

private func runPassword(_ arguments: Arguments) throws(CommandFailure) {
  let store = try arguments.store()
  let old = try store.knownPasswordStatus.hasPassword ? arguments.storePassword() : arguments.storeSecret()
  try CommandFailure.catching {
    // Nobody should type a new password twice only to learn that the old one was wrong.
    if environmentValue(StorePassword.newVariable) == nil { try store.unlock(password: old) }
    try store.changePassword(from: old, to: arguments.newPassword(for: store))
  }
  try Terminal.print("Changed the password of \(store.directory.quoted).")
}
