import SallyportConfiguration
import SallyportCrypto
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// A call from a device that has a row in the registry, whatever its standing.
struct DeviceRequest {
  private struct Renewal: Decodable {
    let csr: String
  }

  private struct Unlocking: Decodable {
    let unlockKey: String
  }

  private let call: LocalRequest
  private let caller: DeviceSession
  private let certificate: DeviceCertificate
  private let registryWriter: RegistryWriter

  private var worker: Worker { caller.downstream.worker }

  init(_ call: LocalRequest, from caller: DeviceSession) throws(LocalRequestError) {
    registryWriter = try caller.control.requiredRegistryWriter()
    guard let certificate = caller.downstream.deviceCertificate else {
      throw LocalRequestError(Termination(.unauthenticated, cause: "it needs the certificate of an activated device"))
    }
    self.call = call
    self.caller = caller
    self.certificate = certificate
    _ = try admission()
  }

  /// The device's own view, or with `Accept: text/event-stream` that view now and after each change.
  func sendConfiguration() throws(LocalRequestError) {
    let device = try admission().device
    let app = try call.parameter("appVersion")?.version(of: "appVersion") ?? device.appVersion
    let library = try call.parameter("libraryVersion")?.version(of: "libraryVersion") ?? device.libraryVersion
    // Even if its report can't be taken, a device must learn that it is to wipe itself.
    guard (app, library) != (device.appVersion, device.libraryVersion),
      (try? caller.control.rateLimits.admitWrite(by: device.id)) != nil
    else { return try sendView() }
    registryWriter.write(for: call.loop) { change in
      guard var device = try change.device(device.id) else { return }
      device.appVersion = app
      device.libraryVersion = library
      try change.save(device)
    } completion: { _ in
      // A stream that was reset meanwhile has told nobody.
      if call.stream.isWritable { call.answerFailure(of: sendView) } else { call.stream.close() }
    }
  }

  func renew() throws(LocalRequestError) {
    let settings = try worker.snapshot.registry()
    guard try !admission().device.isExported else {
      throw LocalRequestError(
        Termination(.unauthenticated, cause: "an exported identity ends with its certificate, so export another"))
    }
    guard Instant.unixTime <= certificate.expiry + settings.grace else {
      throw LocalRequestError(
        Termination(.unauthenticated, cause: "the certificate expired too long ago, so activate again"))
    }
    call.read(Renewal.self) { renewal throws(LocalRequestError) in
      try write { [authenticator = worker.snapshot.authenticator, address = caller.downstream.address] change, device in
        let standing = authenticator.status(of: device, isUserDisabled: try change.isDisabled(device.user))
        if let objection = Termination(standing) { throw LocalRequestError(objection) }
        try change.audit(
          "device.renew", by: "device", subject: device.id,
          detail: "for \(device.user) with \(device.app), from \(address)")
        return try change.certify(
          device, for: renewal.csr.certificateRequest(), by: settings.authority, lifetime: settings.certificateLifetime)
      }
    }
  }

  func unlock() {
    call.read(Unlocking.self) { unlocking throws(LocalRequestError) in
      try write { change, device in
        guard try change.useUnlockKey(TypedKey(typed: unlocking.unlockKey), for: device.id) else {
          throw LocalRequestError(403, "That is not an unlock key that this device can use.")
        }
        var device = device
        device.isLocked = false
        try change.save(device)
        try change.audit("device.unlock", by: "device", subject: device.id, detail: "of \(device.user)")
        return ["device": device.id]
      }
    }
  }

  func confirmWipe() throws(LocalRequestError) {
    try write { change, device in
      guard device.wipe != .none else { throw LocalRequestError(409, "No wipe has been ordered.") }
      if device.wipe == .pending {
        var device = device
        device.wipe = .confirmed
        try change.save(device)
        try change.audit("device.wiped", by: "device", subject: device.id, detail: "of \(device.user)")
      }
      return ["device": device.id]
    }
  }

  func issueAuthToken() {
    call.read(AuthToken.Request.self) { request throws(LocalRequestError) in
      try checkStanding()
      let now = Instant.unixTime
      guard let key = worker.signingKeys.current(at: now) else {
        throw LocalRequestError(503, "The gateway has no signing key.")
      }
      call.answer(json: ["token": key.seal(try AuthToken(for: request, device: certificate.id, at: now).json)])
    }
  }

  func channels() throws(LocalRequestError) -> ChannelRequest {
    try checkStanding()
    return ChannelRequest(
      call: call, caller: caller, device: certificate.id, channelWriter: try caller.control.requiredChannelWriter())
  }

  private func checkStanding() throws(LocalRequestError) {
    let admission = try admission()
    if let objection = Termination(admission.status) { throw LocalRequestError(objection) }
    guard Instant.unixTime < certificate.expiry else {
      throw LocalRequestError(Termination(expiryOf: admission.identity))
    }
  }

  private func admission() throws(LocalRequestError) -> AuthenticatedDevice {
    do { return try worker.snapshot.authenticator.device(certificate.id, from: certificate.authority) } catch {
      throw LocalRequestError(error)
    }
  }

  private func sendView() throws(LocalRequestError) {
    guard call.field("accept")?.contains("text/event-stream") == true else {
      return call.answer(json: try DeviceView(of: admission(), showing: certificate, under: worker.snapshot))
    }
    try caller.watches.add(on: call.stream, for: certificate, on: worker)
  }

  private func write<Answer: Encodable & Sendable>(
    _ job: @escaping @Sendable (RegistryTransaction, RegisteredDevice) throws -> Answer
  )
    throws(LocalRequestError)
  {
    try caller.control.rateLimits.admitWrite(by: certificate.id)
    registryWriter.write(answering: call) { [id = certificate.id] change in
      guard let device = try change.device(id) else { throw LocalRequestError(403, "The registry has no such device.") }
      return try job(change, device)
    }
  }
}
