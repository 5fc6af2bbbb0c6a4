package import FoundationEssentials
import SallyportDeviceProtocol

/// Trades the code of a sign-in for an enrolment, and saves that in an open store.
///
/// A store that is enrolled shows its certificate, so that the same device signs in again. Nothing is saved until the
/// gateway has answered: a code works once, so a later attempt has no use for this one's key.
package struct DeviceLogin: Sendable {
  /// What the app asks for. An enrolled store supplies whatever is left out.
  package struct Options: Sendable {
    package var gateways: [URL] = []
    package var trust: TrustedAuthorities?
    package var app: String?
    package var name: String?
    /// Whether the store gets a new device in place of the one that it has.
    package var isReplacing = false

    package init() {}
  }

  /// The app that a new device enrols as, unless another is named.
  package static let defaultApp = "sallyport"

  package let gateways: [URL]
  package let trust: TrustedAuthorities
  /// The enrolment whose certificate is shown, or nil for a new device.
  package let identity: DeviceEnrolment?
  private let app: String
  private let name: String?
  /// The device that the store held when the sign-in began.
  private let storedDevice: String?

  /// Plans a sign-in. It throws if that would put another gateway's or app's device in place of the store's.
  package init(_ options: Options, stored: DeviceEnrolment?, in directory: String) throws(DeviceError) {
    let isSameGateway = stored?.has(gateways: options.gateways) == true
    let known = isSameGateway ? stored : nil
    identity = options.isReplacing ? nil : stored
    app = options.app ?? stored?.app ?? Self.defaultApp
    if let identity, !isSameGateway || identity.app != app {
      throw .enrolledOtherwise(directory: directory, gateway: identity.gateways.first, app: identity.app)
    }
    guard stored != nil || !options.gateways.isEmpty else { throw .notActivated(directory: directory) }
    gateways = known?.gateways ?? options.gateways
    trust = options.trust ?? known?.trust ?? TrustedAuthorities(pem: "", includesSystem: true)
    name = options.name
    storedDevice = stored?.device
  }

  /// Redeems the code over a transport that already points at the gateways, and shows `identity`. Returns the user.
  package func redeem(
    code: String, verifier: String, key: String, csr: String, in environment: DeviceEnvironment
  ) async throws -> String {
    let storage = environment.storage
    // A store that has been locked or enrolled during the sign-in must not leave a device behind at the gateway.
    try await environment.scheduler.runBlocking { try checkUnchanged(storage) }
    var request = LoginRequest(
      code: code, verifier: verifier, csr: csr, app: app, appVersion: environment.appVersion,
      libraryVersion: environment.libraryVersion, name: name ?? environment.machine.name, os: environment.machine.os)
    request.claims = environment.inspector?.claims()
    request.machineId = environment.machine.id
    let response = try await environment.transport.call(.login, with: request, returning: LoginResponse.self)
    _ = try environment.keys.expiry(ofCertificate: response.certificate, key: key)
    let enrolment = DeviceEnrolment(
      gateways: gateways, trust: trust, device: response.device, user: response.user, app: app,
      certificate: response.certificate, key: key)
    try await environment.scheduler.runBlocking {
      try checkUnchanged(storage)
      // The same device keeps its last view, and with it the locks that hold while it is offline.
      if enrolment.device != storedDevice { try storage.forgetEarlierDevice() }
      try storage.updateEnrolment { $0 = enrolment }
    }
    return response.user
  }

  private func checkUnchanged(_ storage: any DeviceStorage) throws {
    guard try storage.enrolment()?.device == storedDevice else {
      throw DeviceError.alreadyActivated(directory: storage.directory)
    }
  }
}

extension DeviceEnrolment {
  /// Whether each of the URLs names one of its gateways, however it is spelt.
  fileprivate func has(gateways urls: [URL]) -> Bool {
    func server(of url: URL) -> String { "\(url.host()?.lowercased() ?? ""):\(url.port ?? 443)" }
    return Set(urls.map(server)).isSubset(of: gateways.map(server))
  }
}
