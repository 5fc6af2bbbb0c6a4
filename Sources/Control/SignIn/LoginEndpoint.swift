import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `POST login`, which trades the code of a sign-in for a certificate: that of a new device, or the next one of the
/// device whose certificate the connection shows.
struct LoginEndpoint: Sendable {
  private let snapshot: ConfigurationSnapshot
  private let control: ControlPlane
  private let address: IPAddress
  /// The id in the connection's certificate, if a device authority that is still trusted has signed it.
  private let shownDevice: String?

  static func serve(_ request: LocalRequest, from session: DeviceSession) throws(LocalRequestError) {
    guard session.snapshot.configuration.directory?.oidc != nil else { throw .noProvider }
    let registryWriter = try session.control.requiredRegistryWriter()
    let endpoint = try LoginEndpoint(session)
    let rateLimits = session.control.signIn.rateLimits
    let network = DeviceRateLimits.Key(session.downstream.address)
    let limit = session.snapshot.configuration.limits.failedActivations
    try rateLimits.check(network, perMinute: limit)
    request.read(LoginRequest.self) { login in
      registryWriter.write(respondingTo: request) { transaction in
        // The limit is checked again here, where attempts run one at a time, so that parallel ones can't exceed it.
        try rateLimits.check(network, perMinute: limit)
        do {
          return try endpoint.enrol(login, in: transaction)
        } catch let error as LocalRequestError {
          rateLimits.count(network, perMinute: limit)
          throw error
        }
      }
    }
  }

  private init(_ session: DeviceSession) throws(LocalRequestError) {
    snapshot = session.snapshot
    control = session.control
    address = session.downstream.address
    // Without the registry, a known device would be taken for a new one.
    guard control.isCurrent else { throw LocalRequestError(.registryUnavailable) }
    shownDevice = session.downstream.deviceCertificate.flatMap { certificate in
      (try? session.snapshot.authenticator.device(certificate.id, from: certificate.authority))?.device.id
    }
  }

  private func enrol(_ login: LoginRequest, in transaction: RegistryTransaction) throws -> LoginResponse {
    let app = try login.app.name(of: "app")
    let csr = try login.csr.certificateRequest()
    let proof = "\(login.verifier.s256) \(csr.publicKeyDigest?.hex ?? "")"
    try transaction.requireAllNodesUpgraded()
    let (user, signedIn) = try transaction.redeem(SessionSecret(text: login.code), kind: .deviceCode, boundTo: proof)

    let earlier = try returningDevice(of: user, app: app, in: transaction)
    var device = try earlier ?? transaction.newOwnDevice(of: user, app: app)
    device.signedIn = signedIn
    device.appVersion = try login.appVersion?.version(of: "appVersion")
    device.libraryVersion = try login.libraryVersion?.version(of: "libraryVersion")
    device.name = device.name ?? login.name?.deviceLabel
    device.os = login.os?.deviceLabel ?? device.os
    device.claims = try login.claims?.validated(under: snapshot)
    device.joinMachine(claimed: try login.machineId?.machineID())
    if let rejection = Termination(snapshot.authenticator.status(of: device, user: user, isUserDisabled: false)) {
      throw LocalRequestError(rejection)
    }

    try transaction.audit(
      earlier == nil ? "device.activate" : "device.renew", by: "device", subject: device.id,
      detail: "for \(user.name) with \(app), signed in, from \(address)")
    let settings = try snapshot.registry()
    let enrolment = try transaction.certify(
      device, for: csr, by: settings.authority, lifetime: settings.certificateLifetime)
    return LoginResponse(device: enrolment.device, certificate: enrolment.certificate, user: user.name)
  }

  /// Returns the device that is signing in again, if one is. An exported identity ends with its certificate, and a
  /// vouched device with its voucher, so a sign-in from either makes a new device.
  private func returningDevice(of user: RegisteredUser, app: String, in transaction: RegistryTransaction) throws
    -> RegisteredDevice?
  {
    guard let id = shownDevice, let device = try transaction.device(id) else { return nil }
    guard device.userID == user.id else {
      throw LocalRequestError(403, "This device is not \(user.name)'s. Sign in as its user, or use a new store.")
    }
    // The cache also has the orders that are in force and not saved yet.
    for known in [device, control.device(id)?.device].compactMap(\.self) where known.state != .active {
      if let rejection = Termination(snapshot.authenticator.status(of: known, isUserDisabled: false)) {
        throw LocalRequestError(rejection)
      }
    }
    if case .voucherEnded = snapshot.authenticator.status(of: device, isUserDisabled: false) { return nil }
    return device.app == app && !device.isExported ? device : nil
  }
}

extension RegistryTransaction {
  /// The most devices that are not wiped or blocked with which a user can add another. Vouched ones have a limit of their own.
  private static let deviceLimit = 256

  /// Makes a device that a user adds for themselves, which is not yet saved.
  func newOwnDevice(of user: RegisteredUser, app: String) throws -> RegisteredDevice {
    guard try devices(ofUser: user.id).count(where: { $0.state == .active && $0.voucher == nil }) < Self.deviceLimit
    else {
      throw LocalRequestError.signInRefused("\(user.name) already has \(Self.deviceLimit) active devices.")
    }
    return newDevice(id: RegisteredDevice.newID(), for: user, ownGroups: [], app: app)
  }
}
