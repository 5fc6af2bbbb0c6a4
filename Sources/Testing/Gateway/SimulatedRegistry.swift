import FoundationEssentials
import SallyportClient
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportPolicy

/// The devices of a simulation and what its administrator has set, and the state that follows for each device.
struct SimulatedRegistry {
  struct Device {
    let id: String
    let user: String
    let app: String
    var certificates: Set<String> = []
    /// The id of the device that vouched for it, if one did.
    var voucher: String?
    var isBlocked = false
    var isLocked = false
    var isWiped = false
    /// Whether the gateway no longer takes its certificate.
    var isForgotten = false
    var needsSignIn = false
    var escrow: KeyEscrow?
    var passwordChangeOrder: Int?
    var claims: DeviceClaims?
    var logRequest: String?
    var logDetail: DetailPeriod?
  }

  struct Settings {
    var isUserDisabled = false
    var isEntitled = true
    var updateURL: URL?
    var idleLock: Duration?
    var offlineLock: Duration?
    var passwordPolicy: StorePasswordPolicy?
    var compliance: CompliancePolicy?
    var appSettings = AppSetting.section([:])
    var groups: [String] = []
    var servers: [DeviceView.Server] = []
    var services: [DeviceView.ServiceProvider] = []
    var logs: LogPolicy?
    var localApps = SimulatedLocalApps()
    /// The apps that the user is not entitled to, even while `isEntitled` is true.
    var withdrawnApps: Set<String> = []
  }

  /// Every request is forwarded, so that the simulation can read it without TLS.
  static let routes = [ClientRoutes.Entry(host: "*", ports: nil, way: .forward)]
  /// How far ahead each view puts the certificate's end, which is therefore never reached.
  private static let certificateLifetime = 365 * 86400

  /// The CA that signs the devices' certificates. No real gateway trusts it.
  let authority: CertifiedKey
  var devices: [Device] = []
  var settings = Settings()

  /// Returns the device whose certificate this is, or nil for any other credential, which counts as valid.
  func device(showing credential: GatewayCredential?) throws(ClientError) -> Device? {
    guard case .certificate(let certificate, _) = credential,
      let device = devices.first(where: { $0.certificates.contains(certificate) })
    else { return nil }
    guard !device.isForgotten else { throw Self.refusal(.unauthenticated, "The gateway doesn't know this device.") }
    return device
  }

  func state(of device: Device) -> ReportedDeviceState {
    if device.isWiped { return .wiped }
    if device.isBlocked { return .blocked }
    if settings.isUserDisabled { return .userDisabled }
    if device.isLocked { return .locked }
    guard settings.isEntitled, !settings.withdrawnApps.contains(device.app), !device.needsSignIn else {
      return .notEntitled
    }
    if hasVoucherEnded(of: device) { return .notEntitled }
    return violations(of: device.claims).enforced.isEmpty ? .active : .blocked
  }

  func requireActive(_ device: Device) throws(ClientError) {
    let state = state(of: device)
    let codes: [ReportedDeviceState: ClientError.Code] = [
      .wiped: .deviceWiped, .blocked: .deviceBlocked, .userDisabled: .userDisabled, .locked: .deviceLocked,
      .notEntitled: .notEntitled,
    ]
    if let code = codes[state] { throw Self.refusal(code, "This is refused: the device's state is \(state.rawValue).") }
  }

  func view(of device: Device, at date: Date) -> DeviceView {
    let expiry = Timestamp(unixTime: Int(date.timeIntervalSince1970) + Self.certificateLifetime)
    var view = DeviceView(
      device: device.id, user: device.user, state: state(of: device), certificateExpires: expiry, renewAfter: expiry,
      renewBy: expiry, gatewayAuthorities: [], idleLock: settings.idleLock.map { Int($0.components.seconds) },
      offlineLock: settings.offlineLock.map { Int($0.components.seconds) })
    view.updateUrl = settings.isEntitled ? nil : settings.updateURL?.absoluteString
    view.needsSignIn = device.needsSignIn
    view.needsActivation = hasVoucherEnded(of: device)
    view.storePassword = passwordPolicy(of: device)
    view.hasEscrow = device.escrow != nil
    view.compliance = complianceView(of: device)
    view.logs = logPolicy(of: device)
    guard view.state == .active else { return view }
    view.groups = settings.groups
    view.app = DeviceView.App(id: device.app, config: settings.appSettings, servers: settings.servers)
    view.services = settings.services
    view.routes = Self.routes
    view.localApps = localAppsView
    return view
  }

  mutating func change(_ device: Device, _ change: (inout Device) -> Void) {
    for index in devices.indices where devices[index].id == device.id { change(&devices[index]) }
  }

  mutating func activate(_ request: ActivationRequest) throws -> EnrolmentResponse {
    if request.isPasswordChecked == false, settings.passwordPolicy?.minLength != nil {
      throw Self.refusal(.init(rawValue: StorePasswordResponse.uncheckedOutcome), "Check the password first.")
    }
    guard Self.matches(typed: request.accessKey, Simulation.accessKey), !request.user.isEmpty else {
      throw Self.refusal(.refused, "The user, access key and app don't match a key that can be used.")
    }
    let device = try addDevice(of: request.user, for: request.app, claiming: request.claims)
    return try certify(device, for: request.csr)
  }

  /// Signs a device in again, or without one, enrols a new device. The code is the user's name.
  mutating func login(_ request: LoginRequest, as known: Device?) throws -> LoginResponse {
    var device =
      if let known { known } else { try addDevice(of: request.code, for: request.app, claiming: request.claims) }
    guard device.user == request.code else { throw Self.refusal(.refused, "The device is another user's.") }
    device.needsSignIn = false
    try requireActive(device)
    change(device) { $0.needsSignIn = false }
    return LoginResponse(
      device: device.id, certificate: try certify(device, for: request.csr).certificate, user: device.user)
  }

  mutating func unlock(_ device: Device, with request: UnlockRequest) throws(ClientError) {
    guard device.isLocked, Self.matches(typed: request.unlockKey, Simulation.unlockKey) else {
      throw Self.wrongUnlockKey
    }
    change(device) { $0.isLocked = false }
  }

  /// Registers a device, unless it would be refused.
  mutating func addDevice(of user: String, for app: String, claiming claims: DeviceClaims?) throws(ClientError)
    -> Device
  {
    let device = Device(id: "simulated-\(devices.count + 1)", user: user, app: app, claims: claims)
    try requireActive(device)
    devices.append(device)
    return device
  }

  /// Issues a certificate for the key of a request.
  mutating func certify(_ device: Device, for csr: String) throws -> EnrolmentResponse {
    let template = CertificateTemplate(
      device: device.id, user: device.user, app: device.app, seconds: Self.certificateLifetime)
    let certificate = try template.issue(for: CertificateRequest(pem: csr), by: authority).pem()
    change(device) { $0.certificates.insert(certificate) }
    return EnrolmentResponse(device: device.id, certificate: certificate)
  }

  /// Compares a key as a real gateway does, in any letter case and with any dashes or spaces.
  static func matches(typed: String, _ key: String) -> Bool {
    typed.uppercased().filter { $0 != "-" && !$0.isWhitespace } == key.filter { $0 != "-" }
  }

  static func refusal(_ code: ClientError.Code, _ sentence: String) -> ClientError {
    ClientError(code, sentence, gatewayStatus: 403)
  }
}
