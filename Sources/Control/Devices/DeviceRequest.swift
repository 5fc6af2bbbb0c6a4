import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// A request from a device that has a row in the registry, whether or not it is active.
struct DeviceRequest {
  private let request: LocalRequest
  private let session: DeviceSession
  private let certificate: DeviceCertificate
  private let registryWriter: RegistryWriter

  init(_ request: LocalRequest, from session: DeviceSession) throws(LocalRequestError) {
    registryWriter = try session.control.requiredRegistryWriter()
    guard let certificate = session.downstream.deviceCertificate else {
      throw LocalRequestError(Termination(.unauthenticated, cause: "it needs the certificate of an activated device"))
    }
    self.request = request
    self.session = session
    self.certificate = certificate
    _ = try authenticate()
  }

  /// Sends the device's view. With `Accept: text/event-stream`, it also sends the view after each change.
  func sendConfiguration() throws(LocalRequestError) {
    let device = try authenticate().device
    let app = try reportedVersion(DeviceEndpoint.appVersionParameter) ?? device.appVersion
    let library = try reportedVersion(DeviceEndpoint.libraryVersionParameter) ?? device.libraryVersion
    let report = try ClaimsReport(in: request, under: session.snapshot)
    let machineID = try request.parameter(DeviceEndpoint.machineIDParameter)?.machineID()
    var reported = device
    reported.appVersion = app
    reported.libraryVersion = library
    reported.joinMachine(claimed: machineID)
    // The view is sent even if the new versions can't be saved, since a device must learn that it is to wipe itself.
    guard reported != device || report.changes(device),
      (try? session.control.rateLimits.admitWrite(by: device.id)) != nil
    else { return try sendView() }
    registryWriter.write(for: request.loop, from: request.requester) { transaction in
      guard var device = try transaction.device(device.id) else { return }
      device.appVersion = app
      device.libraryVersion = library
      device.joinMachine(claimed: machineID)
      try report.save(device, in: transaction)
    } completion: { _ in
      // The stream had no delegate meanwhile, so a reset shows only here.
      if request.stream.isWritable { request.catchingErrors(sendView) } else { request.stream.close() }
    }
  }

  func renew() throws(LocalRequestError) {
    let settings = try session.snapshot.registry()
    try settings.checkRenewal(
      of: authenticate().device, notBefore: certificate.notBefore, notAfter: certificate.notAfter)
    request.read(RenewalRequest.self) { renewal throws(LocalRequestError) in
      try write {
        [authenticator = session.snapshot.authenticator, address = session.downstream.address] transaction, device in
        try transaction.admitRenewal(of: device, by: authenticator, from: "\(address)")
        return try transaction.certify(
          device, for: renewal.csr.certificateRequest(), by: settings.authority, lifetime: settings.certificateLifetime)
      }
    }
  }

  /// Activates another app on the device's machine.
  func vouch() {
    request.read(VouchRequest.self) { body throws(LocalRequestError) in
      try requireActive()
      let activation = VouchedActivation(
        request: body, address: session.downstream.address, snapshot: session.snapshot, control: session.control)
      try write { transaction, voucher in try activation.perform(vouchedForBy: voucher, in: transaction) }
    }
  }

  func unlock() {
    request.read(UnlockRequest.self) { body throws(LocalRequestError) in
      try write { transaction, device in
        guard try transaction.useUnlockKey(SingleUseKey(typed: body.unlockKey), for: device.id) else {
          throw LocalRequestError(403, "That is not an unlock key that this device can use.")
        }
        var device = device
        device.isLocked = false
        try transaction.save(device)
        try transaction.audit("device.unlock", by: "device", subject: device.id, detail: "of \(device.user)")
        return DeviceIDResponse(device: device.id)
      }
    }
  }

  /// Keeps the secrets with which the device can later be recovered or unlocked.
  func keepEscrow() throws(LocalRequestError) {
    // A device that a rule blocks still opens its store, so its wrong passwords must count.
    switch try authenticate().status {
    case .noncompliant: break
    default: try requireActive()
    }
    guard try session.snapshot.registry().storePassword?.needsEscrow == true else {
      throw LocalRequestError(409, "The password policy needs no escrow.")
    }
    request.read(KeyEscrow.self) { escrow throws(LocalRequestError) in
      for part in [escrow.secret, escrow.lockPart, escrow.recoveryPart] {
        guard part.utf8.count == KeyEscrow.length, part.allSatisfy({ $0.isASCII && $0.isHexDigit }) else {
          throw LocalRequestError(400, "Each part must be \(KeyEscrow.length) hexadecimal digits.")
        }
      }
      try write { transaction, device in
        guard device.wipe == .none, try transaction.keep(escrow, of: device.id) else {
          throw LocalRequestError(409, "The device has another escrow already, or is wiped.")
        }
        var device = device
        device.hasEscrow = true
        try transaction.save(device)
        return DeviceIDResponse(device: device.id)
      }
    }
  }

  func confirmWipe() throws(LocalRequestError) {
    try write { transaction, device in
      guard device.wipe != .none else { throw LocalRequestError(409, "No wipe has been ordered.") }
      if device.wipe == .pending {
        var device = device
        device.wipe = .confirmed
        try transaction.save(device)
        // A node of an earlier release may have given the order.
        try transaction.releaseResources(ofWiped: device.id)
        try transaction.audit("device.wiped", by: "device", subject: device.id, detail: "of \(device.user)")
      }
      return DeviceIDResponse(device: device.id)
    }
  }

  /// Ends the device at its own request, as a wipe does that it has confirmed.
  func deactivate() throws(LocalRequestError) {
    try write { transaction, device in
      if device.wipe != .confirmed {
        var device = device
        device.wipe = .confirmed
        try transaction.save(device)
        try transaction.releaseResources(ofWiped: device.id)
        try transaction.audit("device.deactivate", by: "device", subject: device.id, detail: "of \(device.user)")
      }
      return DeviceIDResponse(device: device.id)
    }
  }

  func issueAuthToken() {
    request.read(AuthTokenRequest.self) { body throws(LocalRequestError) in
      try requireActive()
      let now = Instant.unixTime
      guard let key = session.signingKeys.current(at: now) else {
        throw LocalRequestError(503, "The gateway has no signing key.")
      }
      let token = try AuthToken(for: body, device: certificate.id, at: now)
      request.respond(json: AuthTokenResponse(token: key.seal(token.json)))
    }
  }

  /// Returns the request for the channel endpoints, which only an active device may use.
  func channelRequest() throws(LocalRequestError) -> ChannelRequest {
    try requireActive()
    return ChannelRequest(
      request: request, device: certificate.id, channelWriter: try session.control.requiredChannelWriter())
  }

  private func requireActive() throws(LocalRequestError) {
    let authenticated = try authenticate()
    if let rejection = Termination(authenticated.status) { throw LocalRequestError(rejection) }
    guard Instant.unixTime < certificate.expiry else {
      throw LocalRequestError(Termination(expiryOf: authenticated.identity))
    }
  }

  private func authenticate() throws(LocalRequestError) -> AuthenticatedDevice {
    do {
      return try session.snapshot.authenticator.device(certificate.id, from: certificate.authority)
    } catch {
      throw LocalRequestError(error)
    }
  }

  private func reportedVersion(_ parameter: String) throws(LocalRequestError) -> String? {
    try request.parameter(parameter)?.version(of: parameter)
  }

  private func sendView() throws(LocalRequestError) {
    let viewer = DeviceView.Viewer(
      certificate: certificate, libraryVersion: try reportedVersion(DeviceEndpoint.libraryVersionParameter),
      gateway: request.authority)
    guard request.header("accept")?.contains(ServerSentEvent.mediaType) == true else {
      return request.respond(json: try DeviceView(of: authenticate(), for: viewer, under: session.snapshot))
    }
    // The session owns its watches, so the closure must not hold the session.
    try session.watches.add(on: request.stream) { [worker = session.downstream.worker, certificate] in
      let snapshot = worker.snapshot
      guard let device = try? snapshot.authenticator.device(certificate.id, from: certificate.authority) else {
        return nil
      }
      return try? DeviceView(of: device, for: viewer, under: snapshot)
    }
  }

  /// Runs `job` on the device's row, within the device's rate limit, and responds with the result.
  private func write<Value: Encodable & Sendable>(
    _ job: @escaping @Sendable (RegistryTransaction, RegisteredDevice) throws -> Value
  ) throws(LocalRequestError) {
    try session.control.rateLimits.admitWrite(by: certificate.id)
    registryWriter.write(respondingTo: request) { [id = certificate.id] transaction in
      guard let device = try transaction.device(id) else {
        throw LocalRequestError(403, "The registry has no such device.")
      }
      return try job(transaction, device)
    }
  }
}
