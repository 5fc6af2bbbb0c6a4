package import FoundationEssentials
import SallyportDeviceProtocol

/// A device's encrypted store, which other processes may have open too. Its calls block.
package protocol DeviceStorage: Sendable {
  /// The store's folder, for messages.
  var directory: String { get }

  /// Whether the store has been erased, which the app or another process can do too.
  var isWiped: Bool { get }

  func unlock(password: String) throws
  func lock()
  func wipe() throws
  /// Makes the key that is saved outside the store useless, unless the store has no password. Returns whether the last
  /// `unlock` was given that key.
  func revokeSavedKey() -> Bool
  /// Whether a call threw `error` because the store has been wiped.
  func indicatesWipe(_ error: any Error) -> Bool

  func enrolment() throws -> DeviceEnrolment?
  /// Changes the enrolment while no other thread or process can.
  func updateEnrolment(_ change: (inout DeviceEnrolment?) -> Void) throws
  /// Changes the pending activation while no other thread or process can.
  func updatePendingActivation(_ change: (inout PendingActivation?) -> Void) throws
  func contact() throws -> GatewayContact?
  func setContact(_ contact: GatewayContact) throws
  /// Removes the contact and the links to delegates, before the store takes another device, perhaps of another user.
  func forgetEarlierDevice() throws
  /// When the device was last in contact while the store was closed. It is kept outside the encryption.
  var contactMark: Date? { get }
  func markContact(at date: Date) throws
}

/// The cryptography that a device needs.
package protocol DeviceKeys: Sendable {
  /// Makes a new private key and the request for its certificate, both in PEM form. It blocks.
  func makeKey() throws -> (key: String, csr: String)
  /// Returns when the certificate expires. Throws if it can't be used with the key.
  func expiry(ofCertificate certificate: String, key: String) throws -> Date
}

// The records below are stored as JSON, so their members keep their names.

/// A device's identity, and the gateways that it belongs to.
package struct DeviceEnrolment: Codable, Equatable, Sendable {
  package let gateways: [URL]
  package internal(set) var trust: TrustedAuthorities
  package let device: String
  package let user: String
  package let app: String
  package internal(set) var certificate: String
  package internal(set) var key: String
}

/// The key of an activation that has begun, and whose enrolment has not been saved.
package struct PendingActivation: Codable, Equatable, Sendable {
  let key: String
  let csr: String
  /// The device that the store held when it began. If that has changed, the activation did end, and the key is spent.
  let replacedDevice: String?
}

/// The CAs that a device trusts for its gateways.
package struct TrustedAuthorities: Codable, Equatable, Sendable {
  package internal(set) var pem: String
  package let includesSystem: Bool

  package init(pem: String, includesSystem: Bool) {
    self.pem = pem
    self.includesSystem = includesSystem
  }
}

/// The last view from a gateway, and when it was last known to be current. A device that is offline goes by it.
package struct GatewayContact: Codable, Equatable, Sendable {
  let view: DeviceView
  var date: Date

  /// Keeps only the members of the view that a device uses.
  init(view: DeviceView, date: Date) {
    var view = view
    view.device = nil
    view.renewBy = nil
    view.app?.id = nil
    self.view = view
    self.date = date
  }
}
