import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// All that a device's certificate counts for. The rest is in its row.
struct DeviceCertificate: Sendable {
  let id: String
  /// The digest of the key that signed it.
  let authority: Digest
  /// In seconds since 1970.
  let expiry: Int
}

/// A device as it stands now.
struct AuthenticatedDevice {
  let device: RegisteredDevice
  let identity: Identity
  let standing: DeviceStatus
}

extension Termination {
  /// Nil for a device in good standing.
  init?(_ standing: DeviceStatus) {
    switch standing {
    case .active: return nil
    case .wiped: self.init(.deviceWiped, cause: "the device is wiped")
    case .blocked: self.init(.deviceBlocked, cause: "the device is blocked")
    case .locked: self.init(.deviceLocked, cause: "the device is locked")
    case .userDisabled: self = .userDisabled
    case .notEntitled: self.init(.notEntitled, cause: "the user is not entitled to the app")
    case .outdated(let url):
      self.init(.notEntitled, cause: "this version is not allowed" + (url.map { ", so update at \($0)" } ?? ""))
    }
  }

  static var registryUnavailable: Termination {
    Termination(.registryUnavailable, cause: "this node can't read the registry")
  }
  static var userDisabled: Termination { Termination(.userDisabled, cause: "the user is disabled") }
}
