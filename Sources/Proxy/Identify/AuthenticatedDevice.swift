import SallyportMetrics
package import SallyportPolicy
package import SallyportWire

/// All that the gateway takes from a device's certificate. The rest is in the device's row.
package struct DeviceCertificate: Sendable {
  package let id: String
  /// The digest of the key that signed it.
  package let authority: Digest
  /// The dates that it has, in seconds since 1970.
  package let notBefore: Int
  package let notAfter: Int
  /// Whether it was not valid yet when its connection began, as after the clock of its issuer has been set back.
  let isPostdated: Bool

  /// When it stops admitting the device, in seconds since 1970. A postdated one admits nobody, and so counts as long
  /// expired: its device is told to renew it.
  package var expiry: Int { isPostdated ? 0 : notAfter }
}

/// A device that the registry knows, with what the current configuration makes of it.
package struct AuthenticatedDevice {
  package let device: RegisteredDevice
  package let identity: Identity
  package let status: DeviceStatus
  /// When it must have signed in again, in seconds since 1970, or nil if it need not.
  package let signInDeadline: Int?
}

extension Termination {
  package static var registryUnavailable: Termination {
    Termination(.registryUnavailable, cause: "this node can't read the registry")
  }
  static var userDisabled: Termination { Termination(.userDisabled, cause: "the user is disabled") }
  static var unknownDevice: Termination { Termination(.unauthenticated, cause: "the registry has no such device") }

  /// The refusal of a device with this status, or nil for an active one.
  package init?(_ status: DeviceStatus) {
    switch status {
    case .active: return nil
    case .wiped: self.init(.deviceWiped, cause: "the device is wiped")
    case .blocked: self.init(.deviceBlocked, cause: "the device is blocked")
    case .locked: self.init(.deviceLocked, cause: "the device is locked")
    case .userDisabled: self = .userDisabled
    case .voucherBlocked: self.init(.deviceBlocked, cause: status.voucherCause)
    case .voucherEnded: self.init(.notEntitled, cause: status.voucherCause)
    case .signInRequired: self.init(.notEntitled, cause: "the sign-in has run out, so run `sallyport login` again")
    case .notEntitled: self.init(.notEntitled, cause: "the user is not entitled to the app")
    case .outdated(let url, needsCurrentLibrary: false):
      self.init(.notEntitled, cause: "this version is not allowed" + (url.map { ", so update at \($0)" } ?? ""))
    case .outdated(let url, needsCurrentLibrary: true):
      let cause = "its Sallyport library must be updated to \(RegisteredDevice.currentLibrary) or later"
      self.init(
        .notEntitled, cause: cause + " to follow the administrator's policy" + (url.map { "; see \($0)" } ?? ""))
    case .noncompliant(let violations): self.init(.deviceBlocked, cause: Self.noncompliance + violations.summary)
    }
  }

  /// The start of the cause of a block by a compliance rule.
  private static let noncompliance = "the device is not compliant: "

  /// The sentence for the user of a blocked device.
  var reasonBlocked: String {
    guard let cause, cause.hasPrefix(Self.noncompliance) || cause.hasPrefix(DeviceStatus.voucherCausePrefix) else {
      return "An administrator has blocked this device."
    }
    return "This is refused, because \(cause)."
  }
}
