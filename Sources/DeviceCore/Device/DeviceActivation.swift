package import FoundationEssentials
package import SallyportDeviceProtocol

/// Trades an access key, or another app's word, for an enrolment, and saves that in an open store.
///
/// The device's key is saved before it is sent, and is used again until an enrolment has been saved. The gateway
/// repeats its answer for the same key, so neither a lost answer nor a full disk uses up the access key.
package struct DeviceActivation: Sendable {
  private let gateways: [URL]
  private let trust: TrustedAuthorities
  private let user: String
  private let app: String
  private let name: String?

  package init(gateways: [URL], trust: TrustedAuthorities, user: String, app: String, name: String?) {
    self.gateways = gateways
    self.trust = trust
    self.user = user
    self.app = app
    self.name = name
  }

  /// Runs the activation over a transport that already points at the gateways.
  /// Unless `isPasswordChecked`, a gateway whose policy has a minimum length refuses before it uses the key.
  package func run(
    with accessKey: String, in environment: DeviceEnvironment, replacing: Bool, isPasswordChecked: Bool = false
  ) async throws {
    try await enrol(in: environment, replacing: replacing) { pending in
      var request = ActivationRequest(
        user: user, accessKey: accessKey, app: app, appVersion: environment.appVersion,
        libraryVersion: environment.libraryVersion, csr: pending.csr, name: name ?? environment.machine.name,
        os: environment.machine.os)
      request.isPasswordChecked = isPasswordChecked
      request.claims = environment.inspector?.claims()
      request.machineId = environment.machine.id
      return try await environment.transport.call(.activate, with: request, returning: EnrolmentResponse.self)
    }
  }

  /// Runs the activation through an app that passes the request on to the gateway, and vouches for it.
  package func run(
    in environment: DeviceEnvironment, replacing: Bool,
    vouchedBy vouch: nonisolated(nonsending) (VouchRequest) async throws -> EnrolmentResponse
  ) async throws {
    try await enrol(in: environment, replacing: replacing) { pending in
      var request = VouchRequest(
        app: app, appVersion: environment.appVersion, libraryVersion: environment.libraryVersion, csr: pending.csr,
        name: name, os: environment.machine.os, claims: environment.inspector?.claims())
      request.replaces = pending.replacedDevice
      let response = try await vouch(request)
      // The response has come through another program, and a store must not be left with one that it can't use.
      guard (try? environment.keys.expiry(ofCertificate: response.certificate, key: pending.key)) != nil else {
        throw DeviceError.malformedResponse
      }
      return response
    }
  }

  private func enrol(
    in environment: DeviceEnvironment, replacing: Bool,
    by request: (PendingActivation) async throws -> EnrolmentResponse
  ) async throws {
    let storage = environment.storage
    let pending = try await environment.scheduler.runBlocking { [keys = environment.keys] in
      try Self.begin(in: storage, with: keys, replacing: replacing)
    }
    let response = try await request(pending)
    let enrolment = DeviceEnrolment(
      gateways: gateways, trust: trust, device: response.device, user: user, app: app,
      certificate: response.certificate, key: pending.key)
    try await environment.scheduler.runBlocking {
      try storage.forgetEarlierDevice()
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
