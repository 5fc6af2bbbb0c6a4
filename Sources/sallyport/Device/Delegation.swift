import SallyportClient
import SallyportConfiguration
import SallyportSecureStore

// How the commands open a store through an authentication delegate.

extension Arguments {
  /// Unlocks a device through a running delegate, unless its password is in the environment. Returns false if the password
  /// must be used.
  func unlockWithDelegate(_ device: Device) async throws -> Bool {
    guard environmentValue(StorePassword.variable) == nil, let delegate = device.delegateDescription else {
      return false
    }
    do {
      try await device.unlockWithDelegate()
      return true
    } catch let error as ClientError where [.delegateUnavailable, .brokerUnavailable].contains(error.code) {
      if error.code == .brokerUnavailable { Terminal.note(CommandFailure(error).message) }
    }
    guard Prompt.isAvailable else {
      throw usageError(
        "there is no terminal to ask for a password on; start and unlock \(delegate), or set \(StorePassword.variable)")
    }
    return false
  }

  /// Returns the store as a delegate has opened it, or nil if its password must be used. It is a device's, so that a lock
  /// or a block holds.
  func openedByDelegate(_ store: SecureStore) throws(CommandFailure) -> SecureStore? {
    guard environmentValue(StorePassword.variable) == nil, !store.delegations.isEmpty else { return nil }
    let device = try lockedDevice()
    try runAndWait { () throws(CommandFailure) in
      try await mapFailure {
        do {
          guard try await unlockWithDelegate(device) else { return }
          try await device.authorize()
        } catch let error as ClientError where [.notEntitled, .unauthenticated].contains(error.code) {
          // The gateway has no more use for the device, and the files are still the user's.
        } catch let error as ClientError where [.passwordChangeRequired, .offlineTooLong].contains(error.code) {
          // The store has closed again, and its password still reads the files.
        }
        await device.finishLinking()
      }
    }
    return device.isUnlockedByDelegate ? device.store : nil
  }
}

extension Device {
  /// The delegates that can unlock the store, as a message names them, or nil if there is none.
  fileprivate var delegateDescription: String? {
    let delegates = authenticationDelegates
    return delegates.isEmpty ? nil : "the app \(delegates.joined(separator: " or "))".printable
  }

  /// Names the delegates for a message, if one of them can end that state.
  func delegateThatReopens(_ state: State) -> String? {
    [.passwordRequired, .idleLocked].contains(state) && !needsNewPassword ? delegateDescription : nil
  }
}
