import SallyportConfiguration
import SallyportCrypto
import SallyportMetrics
import SallyportPolicy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// A call from a device that has a row in the registry, whatever its standing.
struct DeviceCall {
  private struct Renewal: Decodable {
    let csr: String
  }

  private struct Unlocking: Decodable {
    let unlockKey: String
  }

  private let call: Call
  private let caller: Caller
  private let certificate: DeviceCertificate
  private let registrar: Registrar

  private var worker: Worker { caller.worker }

  init(_ call: Call, from caller: Caller) throws(CallError) {
    registrar = try caller.worker.shared.requiredRegistrar()
    guard let certificate = caller.deviceCertificate else {
      throw CallError(Ending(.unauthenticated, cause: "it needs the certificate of an activated device"))
    }
    (self.call, self.caller, self.certificate) = (call, caller, certificate)
    _ = try admission()
  }

  /// The device's own view, or with `Accept: text/event-stream` that view now and after each change.
  func sendConfiguration() throws(CallError) {
    let device = try admission().device
    let app = try call.parameter("appVersion")?.version(of: "appVersion") ?? device.appVersion
    let library = try call.parameter("libraryVersion")?.version(of: "libraryVersion") ?? device.libraryVersion
    // Even if its report can't be taken, a device must learn that it is to wipe itself.
    guard (app, library) != (device.appVersion, device.libraryVersion),
      (try? worker.shared.attempts.admitWrite(by: device.id)) != nil
    else { return try sendView() }
    registrar.write(for: call.loop) { change in
      guard var device = try change.device(device.id) else { return }
      (device.appVersion, device.libraryVersion) = (app, library)
      try change.save(device)
    } completion: { _ in
      // A stream that was reset meanwhile has told nobody.
      if call.stream.isWritable { call.answerFailure(of: sendView) } else { call.stream.close() }
    }
  }

  func renew() throws(CallError) {
    let settings = try worker.deployment.registry()
    guard try !admission().device.isExported else {
      throw CallError(
        Ending(.unauthenticated, cause: "an exported identity ends with its certificate, so export another"))
    }
    guard Instant.unixTime <= certificate.expiry + settings.grace else {
      throw CallError(Ending(.unauthenticated, cause: "the certificate expired too long ago, so activate again"))
    }
    call.read(Renewal.self) { renewal throws(CallError) in
      try write { [authenticator = worker.authenticator, address = caller.address] change, device in
        let standing = authenticator.standing(of: device, isUserDisabled: try change.isDisabled(device.user))
        if let objection = Ending(standing) { throw CallError(objection) }
        try change.audit(
          "device.renew", by: "device", subject: device.id,
          detail: "for \(device.user) with \(device.app), from \(address)")
        return try change.certify(
          device, for: renewal.csr.certificateRequest(), by: settings.authority, lifetime: settings.certificateLifetime)
      }
    }
  }

  func unlock() {
    call.read(Unlocking.self) { unlocking throws(CallError) in
      try write { change, device in
        guard try change.useUnlockKey(TypedKey(typed: unlocking.unlockKey), for: device.id) else {
          throw CallError(403, "That is not an unlock key that this device can use.")
        }
        var device = device
        device.isLocked = false
        try change.save(device)
        try change.audit("device.unlock", by: "device", subject: device.id, detail: "of \(device.user)")
        return ["device": device.id]
      }
    }
  }

  func confirmWipe() throws(CallError) {
    try write { change, device in
      guard device.wipe != .none else { throw CallError(409, "No wipe has been ordered.") }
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
    call.read(AuthToken.Request.self) { request throws(CallError) in
      try checkStanding()
      let now = Instant.unixTime
      guard let key = worker.signingKeys.current(at: now) else {
        throw CallError(503, "The gateway has no signing key.")
      }
      call.answer(json: ["token": key.seal(try AuthToken(for: request, device: certificate.id, at: now).json)])
    }
  }

  func channels() throws(CallError) -> ChannelCall {
    try checkStanding()
    return ChannelCall(
      call: call, caller: caller, device: certificate.id, office: try worker.shared.requiredPostOffice())
  }

  private func checkStanding() throws(CallError) {
    let admission = try admission()
    if let objection = Ending(admission.standing) { throw CallError(objection) }
    guard Instant.unixTime < certificate.expiry else { throw CallError(Ending(expiryOf: admission.identity)) }
  }

  private func admission() throws(CallError) -> Admission {
    do { return try worker.authenticator.admission(of: certificate.id, from: certificate.authority) } catch {
      throw CallError(error)
    }
  }

  private func sendView() throws(CallError) {
    guard call.field("accept")?.contains("text/event-stream") == true else {
      return call.answer(json: try DeviceView(of: admission(), showing: certificate, under: worker.deployment))
    }
    try caller.watches.add(on: call.stream, for: certificate, on: worker)
  }

  private func write<Answer: Encodable & Sendable>(_ job: @escaping @Sendable (Change, Device) throws -> Answer)
    throws(CallError)
  {
    try worker.shared.attempts.admitWrite(by: certificate.id)
    registrar.write(answering: call) { [id = certificate.id] change in
      guard let device = try change.device(id) else { throw CallError(403, "The registry has no such device.") }
      return try job(change, device)
    }
  }
}
