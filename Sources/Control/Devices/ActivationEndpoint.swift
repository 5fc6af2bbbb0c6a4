import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `POST activate`, which trades an access key for a certificate. It is the only endpoint that needs no credential.
enum ActivationEndpoint {
  /// Why an access key was not accepted. Only the operator is told the cause.
  private struct Mismatch: Error {
    let cause: String
  }

  static func serve(
    _ request: LocalRequest, from address: IPAddress, under snapshot: ConfigurationSnapshot, in control: ControlPlane
  ) throws(LocalRequestError) {
    let registryWriter = try control.requiredRegistryWriter()
    let key = DeviceRateLimits.Key(address)
    let limit = snapshot.configuration.limits.failedActivations
    try control.rateLimits.check(key, perMinute: limit)
    request.read(ActivationRequest.self) { activation in
      registryWriter.write(respondingTo: request) { transaction in
        // The limit is checked again here, where attempts run one at a time, so that parallel guesses can't exceed it.
        try control.rateLimits.check(key, perMinute: limit)
        do {
          return try enrol(activation, in: transaction, under: snapshot, from: address)
        } catch let error where !(error is RegistryError) {
          control.rateLimits.count(key, perMinute: limit)
          guard let mismatch = error as? Mismatch else { throw error }
          control.diagnostics.logRateLimited("an activation from \(address) failed: \(mismatch.cause)")
          throw LocalRequestError(403, "The user, access key and app don't match a key that can be used.")
        }
      }
    }
  }

  private static func enrol(
    _ activation: ActivationRequest, in transaction: RegistryTransaction, under snapshot: ConfigurationSnapshot,
    from address: IPAddress
  ) throws -> EnrolmentResponse {
    let user = try activation.user.name(of: "user")
    let app = try activation.app.name(of: "app")
    let csr = try activation.csr.certificateRequest()
    let appVersion = try activation.appVersion?.version(of: "appVersion")
    let libraryVersion = try activation.libraryVersion?.version(of: "libraryVersion")
    let key = try usableKey(activation.accessKey, user: user, app: app, in: transaction)
    var device = RegisteredDevice(newFor: key.user, groups: key.groups, app: app, at: transaction.time)
    device.appVersion = appVersion
    device.libraryVersion = libraryVersion
    let status = snapshot.authenticator.status(of: device, isUserDisabled: try transaction.isDisabled(key.user))
    if let rejection = Termination(status) {
      guard case .outdated = status else {
        throw Mismatch(cause: "the key \(key.id) is right, but \(rejection.cause ?? "")")
      }
      throw LocalRequestError(rejection)
    }
    try transaction.useAccessKey(id: key.id, for: device.id)
    try transaction.audit(
      "device.activate", by: "device", subject: device.id,
      detail: "for \(key.user) with \(app), key \(key.id), from \(address)")
    let settings = try snapshot.registry()
    return try transaction.certify(device, for: csr, by: settings.authority, lifetime: settings.certificateLifetime)
  }

  private static func usableKey(_ accessKey: String, user: String, app: String, in transaction: RegistryTransaction)
    throws -> AccessKey
  {
    guard let key = try transaction.accessKey(SingleUseKey(typed: accessKey)) else {
      throw Mismatch(cause: "the key is unknown")
    }
    let state = key.state(at: transaction.time)
    guard state == .unused else { throw Mismatch(cause: "the key \(key.id) is \(state.rawValue)") }
    // Phones capitalise what is typed. The device gets the name as the key has it.
    guard key.user.lowercased() == user.lowercased() else {
      throw Mismatch(cause: "the key \(key.id) is another user's")
    }
    guard key.app ?? app == app else { throw Mismatch(cause: "the key \(key.id) is for another app") }
    return key
  }
}
