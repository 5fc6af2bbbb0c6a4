package import FoundationEssentials
import SallyportDeviceProtocol

/// Trades an access key for an enrolment, and saves that in an open store.
///
/// The device's key is saved before it is sent, and is used again until an enrolment has been saved. The gateway
/// repeats its answer for the same key, so neither a lost answer nor a full disk uses up the access key.
package struct DeviceActivation: Sendable {
  private let gateways: [URL]
  private let trust: TrustedAuthorities
  private let user: String
  private let accessKey: String
  private let app: String
  private let name: String?

  package init(gateways: [URL], trust: TrustedAuthorities, user: String, accessKey: String, app: String, name: String?)
  {
    self.gateways = gateways
    self.trust = trust
    self.user = user
    self.accessKey = accessKey
    self.app = app
    self.name = name
  }

  /// Runs the activation over a transport that already points at the gateways.
  /// Unless `isPasswordChecked`, a gateway whose policy has a minimum length refuses before it uses the key.
  package func run(in environment: DeviceEnvironment, replacing: Bool, isPasswordChecked: Bool = false) async throws {
    let storage = environment.storage
    let pending = try await environment.scheduler.runBlocking { [keys = environment.keys] in
      try Self.begin(in: storage, with: keys, replacing: replacing)
    }
    var request = ActivationRequest(
      user: user, accessKey: accessKey, app: app, appVersion: environment.appVersion,
      libraryVersion: environment.libraryVersion, csr: pending.csr, name: name ?? environment.machine.name,
      os: environment.machine.os)
    request.isPasswordChecked = isPasswordChecked
    request.claims = environment.inspector?.claims()
    let response = try await environment.transport.call(.activate, with: request, returning: EnrolmentResponse.self)
    let enrolment = DeviceEnrolment(
      gateways: gateways, trust: trust, device: response.device, user: user, app: app,
      certificate: response.certificate, key: pending.key)
    try await environment.scheduler.runBlocking {
      try storage.removeContact()
      try storage.updateEnrolment { $0 = enrolment }
      try? storage.updatePendingActivation { $0 = nil }
    }
  }

  /// Returns the store's pending activation, which is made and saved if there is none. It blocks.
  private static func begin(in storage: any DeviceStorage, with keys: any DeviceKeys, replacing: Bool) throws
    -> PendingActivation
  {
    let current = try storage.enrolment()?.device
    guard replacing || current == nil else { throw DeviceError.alreadyActivated(directory: storage.directory) }
    let (key, csr) = try keys.makeKey()
    var pending = PendingActivation(key: key, csr: csr, replacedDevice: current)
    try storage.updatePendingActivation { stored in
      if let stored, stored.replacedDevice == current { pending = stored }
      stored = pending
    }
    return pending
  }
}
