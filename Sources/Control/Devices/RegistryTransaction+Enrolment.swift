import SallyportCrypto
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportRegistry

extension RegistryTransaction {
  /// Saves the device, and issues it a certificate for the key in `request`.
  func certify(_ device: RegisteredDevice, for request: CertificateRequest, by authority: CertifiedKey, lifetime: Int)
    throws -> EnrolmentResponse
  {
    guard authority.chain.allSatisfy({ time < $0.expiry }) else {
      throw LocalRequestError(503, "The gateway's device CA has expired, so its administrator must replace it.")
    }
    let template = CertificateTemplate(device: device.id, user: device.user, app: device.app, seconds: lifetime)
    let certificate = try template.issue(for: request, by: authority)
    var device = device
    device.certificateExpiry = certificate.expiry
    device.isRenamed = false
    try save(device)
    return EnrolmentResponse(device: device.id, certificate: try certificate.pem())
  }
}

extension RegisteredDevice {
  static let idLength = 16

  static func newID() -> String { randomText(count: idLength) }

  /// Puts the device on the machine whose id it claims, unless it is on one already.
  ///
  /// The user's id goes into the machine's, so no claim can put a device with those of another user.
  mutating func joinMachine(claimed: String?) {
    guard machine == nil, let claimed, !claimed.isEmpty, let userID else { return }
    machine = derivedText(count: Self.idLength, from: "machine \(userID) \(claimed)")
  }
}
