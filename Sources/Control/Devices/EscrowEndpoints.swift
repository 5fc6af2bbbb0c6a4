import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `POST recover` and `POST lockout`, which serve a device whose store is closed. Its certificate is in that store, so
/// it proves itself with the secret of its escrow. Failures count against the same limit as failed activations.
struct EscrowEndpoints: Sendable {
  private let address: IPAddress
  private let snapshot: ConfigurationSnapshot
  private let control: ControlPlane

  init(for session: DeviceSession) {
    address = session.downstream.address
    snapshot = session.snapshot
    control = session.control
  }

  private var policy: StorePasswordPolicy? { snapshot.configuration.registry?.storePassword }

  /// Trades an unlock key for the parts of a store's key, and lifts an administrator's lock.
  func recover(_ request: LocalRequest) throws(LocalRequestError) {
    try serve(request) { (body: RecoveryRequest, transaction) in
      var (device, parts) = try authenticate(body.device, secret: body.secret, in: transaction)
      // Whatever key it has, a device that is wiped must learn of that.
      if device.wipe != .none, let rejection = Termination(DeviceStatus.wiped) { throw LocalRequestError(rejection) }
      let key = SingleUseKey(typed: body.unlockKey)
      guard try transaction.bindUnlockKey(key, for: device.id, to: body.attempt) else {
        throw mismatch("the unlock key is not one that the device \(device.id) can use")
      }
      try requireGoodStanding(of: device, claiming: body.claims?.validated(under: snapshot), in: transaction)
      guard !body.forgotPassword || policy?.allowsRecovery == true else {
        throw LocalRequestError(403, "The administrator does not allow the recovery of a password.")
      }
      try control.rateLimits.admitWrite(by: device.id)
      device.isLocked = false
      try transaction.save(device)
      try transaction.audit(
        body.forgotPassword ? "device.recover" : "device.unlock", by: "device", subject: device.id,
        detail: "for \(device.user) with \(device.app), from \(address)")
      guard body.forgotPassword else {
        return RecoveryResponse(lockPart: parts.lockPart, recoveryPart: nil, policy: nil)
      }
      return RecoveryResponse(
        lockPart: parts.lockPart, recoveryPart: parts.recoveryPart, policy: policy?.applying(to: device))
    }
  }

  /// Lists a device as locked or wiped when its store is, and tells it of a wipe that it could not hear of otherwise.
  func lockout(_ request: LocalRequest) throws(LocalRequestError) {
    try serve(request) { (body: LockoutReport, transaction) in
      let before = try authenticate(body.device, secret: body.secret, in: transaction).device
      var device = before
      // A copy of the folder has the secret too, so it wipes the device only where the policy could have done that.
      if body.isWiped, device.wipe == .pending || policy?.wipesAfterMaxAttempts == true {
        device.wipe = .confirmed
      } else if device.wipe == .none {
        device.isLocked = true
      }
      if device != before {
        try control.rateLimits.admitWrite(by: device.id)
        try transaction.save(device)
        try record(device, wasOrdered: before.wipe == .pending, in: transaction)
      }
      return LockoutResponse(mustWipe: device.wipe != .none)
    }
  }

  private func record(_ device: RegisteredDevice, wasOrdered: Bool, in transaction: RegistryTransaction) throws {
    let isWiped = device.wipe == .confirmed
    if isWiped { try transaction.releaseResources(ofWiped: device.id) }
    let cause = wasOrdered ? "" : ", after too many wrong passwords"
    try transaction.audit(
      isWiped ? "device.wiped" : "device.lockout", by: "device", subject: device.id,
      detail: "for \(device.user) with \(device.app)\(isWiped ? cause : ""), from \(address)")
  }

  private func serve<Body: Decodable & Sendable, Response: Encodable & Sendable>(
    _ request: LocalRequest, job: @escaping @Sendable (Body, RegistryTransaction) throws -> Response
  ) throws(LocalRequestError) {
    let registryWriter = try control.requiredRegistryWriter()
    let limit = FailedActivationLimit(for: address, under: snapshot, in: control)
    try limit.check()
    request.read(Body.self) { body in
      registryWriter.write(respondingTo: request) { transaction in try limit.attempt { try job(body, transaction) } }
    }
  }

  private func authenticate(_ id: String, secret: String, in transaction: RegistryTransaction) throws
    -> (device: RegisteredDevice, parts: HeldKeyParts)
  {
    let id = try id.printable("device", upTo: 64)
    guard let parts = try transaction.keyParts(of: id, secret: secret), let device = try transaction.device(id) else {
      throw mismatch("the device \(id.quoted) is unknown, has no escrow, or has another secret")
    }
    return (device, parts)
  }

  /// Throws if an administrator or a rule has shut out the device or its user, even by an order that is not yet saved.
  /// A device that must update, sign in or be activated again passes, since it needs its store for that.
  private func requireGoodStanding(
    of row: RegisteredDevice, claiming claims: DeviceClaims?, in transaction: RegistryTransaction
  ) throws {
    let cached = control.device(row.id)
    let isUserDisabled = try transaction.isDisabled(row.user) || cached?.isUserDisabled == true
    for var device in [row, cached?.device ?? row] {
      // A lock that the row lacks is not yet saved, and will revoke the key.
      if row.isLocked { device.isLocked = false }
      device.claims = claims ?? device.claims
      let status = snapshot.authenticator.status(of: device, isUserDisabled: isUserDisabled)
      switch status {
      case .wiped, .blocked, .locked, .userDisabled, .noncompliant, .voucherBlocked:
        if let rejection = Termination(status) { throw LocalRequestError(rejection) }
      case .active, .signInRequired, .notEntitled, .outdated, .voucherEnded: break
      }
    }
  }

  /// Returns the one refusal for every credential that doesn't fit. Only the operator is told the cause.
  private func mismatch(_ cause: String) -> LocalRequestError {
    control.diagnostics.logRateLimited("a recovery from \(address) failed: \(cause)")
    return LocalRequestError(403, "That is not an unlock key that this device can use.")
  }
}

extension StorePasswordPolicy {
  /// Returns the policy with an administrator's order for this one device.
  func applying(to device: RegisteredDevice) -> StorePasswordPolicy {
    var policy = self
    policy.changeOrder = device.passwordChangeOrder
    return policy
  }
}
