package import FoundationEssentials
import SallyportDeviceProtocol

/// Trades an access key for an enrolment, and saves that in an open store.
package struct DeviceActivation: Sendable {
  private let gateways: [URL]
  private let trust: TrustedAuthorities
  private let user: String
  private let accessKey: String
  private let app: String

  package init(gateways: [URL], trust: TrustedAuthorities, user: String, accessKey: String, app: String) {
    self.gateways = gateways
    self.trust = trust
    self.user = user
    self.accessKey = accessKey
    self.app = app
  }

  /// Runs the activation over a transport that already points at the gateways. Everything that can fail locally is tried
  /// first, since the access key works only once.
  package func run(in environment: DeviceEnvironment, replacing: Bool) async throws {
    let storage = environment.storage
    let (key, csr) = try await environment.scheduler.runBlocking { [keys = environment.keys] in
      guard try replacing || storage.enrolment() == nil else {
        throw DeviceError.alreadyActivated(directory: storage.directory)
      }
      return try keys.makeKey()
    }
    let request = ActivationRequest(
      user: user, accessKey: accessKey, app: app, appVersion: environment.appVersion,
      libraryVersion: environment.libraryVersion, csr: csr)
    let response = try await environment.transport.call(.activate, with: request, returning: EnrolmentResponse.self)
    let enrolment = DeviceEnrolment(
      gateways: gateways, trust: trust, device: response.device, user: user, app: app,
      certificate: response.certificate, key: key)
    try await environment.scheduler.runBlocking {
      try storage.removeContact()
      try storage.updateEnrolment { $0 = enrolment }
    }
  }
}
