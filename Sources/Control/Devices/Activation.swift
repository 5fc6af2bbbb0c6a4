import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// An attempt to trade an access key for a certificate, at `POST activate` or by SCEP.
///
/// A device that did not get the answer, or could not save it, may ask again with the same public key. A device's id is
/// derived from its access key and that public key, so the id that a used key has recorded says whether it is the same.
struct Activation {
  /// What a device says of itself at `POST activate`.
  struct Claims {
    let user: String
    let app: String
    let appVersion: String?
    let libraryVersion: String?
    let name: String?
    let os: String?
    /// What the compliance rules judge. It comes with the activation, so that no device has a certificate before it does.
    let machine: DeviceClaims?
    let machineID: String?
  }

  /// Why an access key was not accepted. Only the operator is told the cause.
  private struct Mismatch: Error {
    let cause: String
  }

  /// The app of a device when neither it nor its key names one. `sallyport login` has the same default.
  private static let defaultApp = "sallyport"

  let accessKey: SingleUseKey
  let csr: CertificateRequest
  /// Nil for SCEP, where the access key alone says who the device is.
  let claims: Claims?
  let address: IPAddress
  let snapshot: ConfigurationSnapshot
  let control: ControlPlane

  private var isSCEP: Bool { claims == nil }

  /// Returns the id of the device that an access key makes of a request's key.
  static func deviceID(for key: AccessKey, and request: CertificateRequest) throws -> String {
    guard let publicKey = request.publicKeyDigest else { throw Mismatch(cause: "the public key can't be encoded") }
    return derivedText(count: RegisteredDevice.idLength, from: "\(key.id) \(publicKey.hex)")
  }

  func perform(in transaction: RegistryTransaction) throws -> EnrolmentResponse {
    do {
      return try enrol(in: transaction)
    } catch let mismatch as Mismatch {
      control.diagnostics.logRateLimited("an activation from \(address) failed: \(mismatch.cause)")
      if isSCEP { throw LocalRequestError(403, "The challenge is not an access key that can be used.") }
      throw LocalRequestError(403, "The user, access key and app don't match a key that can be used.")
    }
  }

  private func enrol(in transaction: RegistryTransaction) throws -> EnrolmentResponse {
    let key = try usableKey(in: transaction)
    let app = claims?.app ?? key.app ?? Self.defaultApp
    let settings = try snapshot.registry()
    let id = try Self.deviceID(for: key, and: csr)
    let earlier = try transaction.device(id)
    guard key.device == earlier?.id else { throw Mismatch(cause: "the key \(key.id) is used") }
    if let earlier {
      // A repeat must give no more than a renewal of the first certificate would.
      guard earlier.app == app, transaction.time <= earlier.activated + settings.certificateLifetime + settings.grace
      else { throw Mismatch(cause: "the key \(key.id) is used") }
      try checkUnsavedOrders(about: id)
      try control.rateLimits.admitWrite(by: id)
    }
    let owner = try Self.owner(of: key, in: transaction)
    guard try !transaction.isBeyondHelpdesk(key, of: owner, under: snapshot.configuration) else {
      throw Mismatch(cause: "the key \(key.id) is from the helpdesk, and its user is protected by now")
    }
    var device = earlier ?? transaction.newDevice(id: id, for: owner, ownGroups: key.groups, app: app)
    device.name = key.deviceName ?? claims?.name
    device.os = claims?.os
    device.signedIn = device.signedIn ?? key.signedIn
    device.appVersion = claims?.appVersion
    device.libraryVersion = claims?.libraryVersion
    device.claims = claims?.machine
    device.joinMachine(claimed: claims?.machineID)
    let status = snapshot.authenticator.status(
      of: device, user: owner, isUserDisabled: try transaction.isDisabled(owner.name))
    if let rejection = Termination(status) {
      if case .noncompliant = status { throw LocalRequestError(rejection) }
      guard case .outdated = status else {
        throw Mismatch(cause: "the key \(key.id) is right, but \(rejection.cause ?? "")")
      }
      if isSCEP { throw LocalRequestError(403, "The app \(app) demands a version, and SCEP reports none.") }
      throw LocalRequestError(rejection)
    }
    try transaction.useAccessKey(id: key.id, for: device.id)
    let remarks = (isSCEP ? ", by SCEP" : "") + (earlier == nil ? "" : ", repeated")
    try transaction.audit(
      "device.activate", by: "device", subject: device.id,
      detail: "for \(key.user) with \(app), key \(key.id), from \(address)\(remarks)")
    let lifetime = isSCEP ? settings.scepLifetime : settings.certificateLifetime
    return try transaction.certify(device, for: csr, by: settings.authority, lifetime: lifetime)
  }

  private static func owner(of key: AccessKey, in transaction: RegistryTransaction) throws -> RegisteredUser {
    // A node of an earlier release may have issued the key just now.
    guard let id = key.userID else { return try transaction.users(adopting: [key.user])[0] }
    guard let user = try transaction.user(id: id) else {
      throw Mismatch(cause: "the key \(key.id) is a deleted user's")
    }
    return user
  }

  /// Throws if the device is shut out by an order that is in force in the cache, and may not be in its row yet.
  private func checkUnsavedOrders(about id: String) throws {
    guard let (device, isUserDisabled) = control.device(id), device.state != .active || isUserDisabled else { return }
    throw Mismatch(cause: "the device \(id) has been shut out since it was activated")
  }

  /// Returns the key if it is for the claimed user and app, and is neither revoked nor expired. It may have been used.
  private func usableKey(in transaction: RegistryTransaction) throws -> AccessKey {
    guard let key = try transaction.accessKey(accessKey) else { throw Mismatch(cause: "the key is unknown") }
    let state = key.state(at: transaction.time)
    guard state != .revoked, transaction.time < key.expiry else {
      throw Mismatch(cause: "the key \(key.id) is \(state.rawValue)")
    }
    guard let claims else { return key }
    // Phones capitalise what is typed. The device gets the name as the key has it.
    guard key.user.lowercased() == claims.user.lowercased() else {
      throw Mismatch(cause: "the key \(key.id) is another user's")
    }
    guard key.app ?? claims.app == claims.app else { throw Mismatch(cause: "the key \(key.id) is for another app") }
    return key
  }
}
