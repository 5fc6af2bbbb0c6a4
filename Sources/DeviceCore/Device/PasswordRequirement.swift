import SallyportDeviceProtocol
import SallyportPolicy

/// An administrator's setting under which the user must type the store's password, so that no saved key may open it.
package enum PasswordRequirement: String, Sendable {
  /// A lock that the device could lift by itself would be none.
  case idleLock = "idle_lock"
  case storePassword = "store_password"

  /// Finds the requirement in a view, if it has one. This is the only place that decides it.
  init?(_ view: DeviceView) {
    guard view.storePassword?.keepsSavedKey != true else { return nil }
    guard view.idleLock != nil || view.storePassword?.isRequired == true else { return nil }
    self = view.idleLock != nil ? .idleLock : .storePassword
  }
}
