import SallyportClient
import SallyportConfiguration
import SallyportSecureStore

extension Command {
  static let deactivate = Command(
    name: "deactivate", summary: "Sign this device out at its gateway for good, and erase its store",
    options: [.usualStore, .via], example: "sallyport deactivate --store ~/.sallyport", run: asyncCommand(runDeactivate)
  )
}

private func runDeactivate(_ arguments: Arguments) async throws(CommandFailure) {
  let device = try arguments.lockedDevice()
  let directory = device.store.directory
  let hadSavedKey = device.store.hasSavedKey
  // The keyring's key would let one mistyped command erase the store, so it counts only where there is no password.
  let password = try arguments.passwordOrSubstitute(of: device.store)
  try await mapFailure {
    do { try await device.unlock(password: password) } catch {
      // A device that was read, and turns out to be locked, can still sign out.
      guard device.id != nil else { throw error }
    }
    try await device.deactivate()
  }
  if hadSavedKey { KeyStorage.removeKey(ofStoreAt: directory) }
  try Terminal.print("The device \(device.id ?? "") is deactivated, and its store is erased.".printable)
  if (try? UserFolders())?.installedStore == realPath(of: directory) {
    Terminal.note("the agent is still installed; run `sallyport agent uninstall`")
  }
}
