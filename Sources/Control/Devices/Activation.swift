import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `POST activate`: an access key for a certificate. Nothing else that the gateway does needs no credential.
struct Activation: Decodable, Sendable {
  /// Why it failed, which only the operator is told.
  private struct Mismatch: Error {
    let cause: String
  }

  private let user: String
  private let accessKey: String
  private let app: String
  private let appVersion: String?
  private let libraryVersion: String?
  private let csr: String

  static func serve(
    _ call: LocalRequest, from address: IPAddress, under snapshot: ConfigurationSnapshot, in control: ControlPlane
  ) throws(LocalRequestError) {
    let registryWriter = try control.requiredRegistryWriter()
    let party = DeviceRateLimits.Party(address)
    let limit = snapshot.configuration.limits.failedActivations
    try control.rateLimits.check(party, perMinute: limit)
    call.read(Activation.self) { activation in
      registryWriter.write(answering: call) { change in
        // Checked again where attempts come one at a time, so that guesses sent at once are no more.
        try control.rateLimits.check(party, perMinute: limit)
        do {
          return try activation.enrol(in: change, under: snapshot, from: address)
        } catch let error where !(error is RegistryError) {
          control.rateLimits.count(party, perMinute: limit)
          guard let mismatch = error as? Mismatch else { throw error }
          control.diagnostics.logRateLimited("an activation from \(address) failed: \(mismatch.cause)")
          throw LocalRequestError(403, "The user, access key and app don't match a key that can be used.")
        }
      }
    }
  }

  private func enrol(in change: RegistryTransaction, under snapshot: ConfigurationSnapshot, from address: IPAddress)
    throws -> Enrolment
  {
    let user = try user.name(of: "user")
    let app = try app.name(of: "app")
    let request = try csr.certificateRequest()
    let versions = try (appVersion?.version(of: "appVersion"), libraryVersion?.version(of: "libraryVersion"))
    let key = try usableKey(in: change, user: user, app: app)
    var device = RegisteredDevice(newFor: key.user, groups: key.groups, app: app, at: change.time)
    (device.appVersion, device.libraryVersion) = versions
    let standing = snapshot.authenticator.status(of: device, isUserDisabled: try change.isDisabled(key.user))
    if let objection = Termination(standing) {
      guard case .outdated = standing else {
        throw Mismatch(cause: "the key \(key.id) is right, but \(objection.cause ?? "")")
      }
      throw LocalRequestError(objection)
    }
    try change.useAccessKey(id: key.id, for: device.id)
    try change.audit(
      "device.activate", by: "device", subject: device.id,
      detail: "for \(key.user) with \(app), key \(key.id), from \(address)")
    let settings = try snapshot.registry()
    return try change.certify(device, for: request, by: settings.authority, lifetime: settings.certificateLifetime)
  }

  private func usableKey(in change: RegistryTransaction, user: String, app: String) throws -> AccessKey {
    guard let key = try change.accessKey(TypedKey(typed: accessKey)) else {
      throw Mismatch(cause: "the key is unknown")
    }
    let state = key.state(at: change.time)
    guard state == .unused else { throw Mismatch(cause: "the key \(key.id) is \(state.rawValue)") }
    // Phones capitalise what is typed. The device gets the name as the key has it.
    guard key.user.lowercased() == user.lowercased() else {
      throw Mismatch(cause: "the key \(key.id) is another user's")
    }
    guard key.app ?? app == app else { throw Mismatch(cause: "the key \(key.id) is for another app") }
    return key
  }
}
