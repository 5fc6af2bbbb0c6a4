import FoundationEssentials
import SallyportCrypto
import SallyportPolicy
import SallyportSecureStore

/// Who a device is, as its store keeps it.
struct Enrolment: Codable, Equatable, Sendable {
  let gateways: [URL]
  var trust: Trust
  let device: String
  let user: String
  let app: String
  var certificate: String
  var key: String

  var credential: GatewayCredential { .certificate(certificate, key: key) }
}

/// What `GET configuration` says.
struct DeviceView: Codable, Equatable, Sendable {
  struct App: Codable, Equatable {
    let config: AppSetting
    let servers: [AppConfiguration.Server]
  }

  let state: String
  let user: String
  let renewAfter: String
  let certificateExpires: String
  let gatewayAuthorities: [String]
  let idleLock: Int?
  let offlineLock: Int?
  let updateUrl: String?
  let groups: [String]?
  let app: App?
  let services: [AppConfiguration.ServiceProvider]?
  let blockedProtocols: [String]?
  let routes: [Signposts.Entry]?

  var configuration: AppConfiguration? {
    app.map {
      AppConfiguration(
        groups: groups ?? [], servers: $0.servers, services: services ?? [], blockedProtocols: blockedProtocols ?? [],
        settings: $0.config)
    }
  }

  /// Nil if the gateway would refuse. One try is followed by the next only after a pause, since a clock that is far
  /// ahead would otherwise have the device renew without end.
  func renewalDate(afterTryAt last: Date) -> Date? {
    guard state == "active" else { return state == "expired" ? .distantPast : nil }
    let format = Date.ISO8601FormatStyle(includingFractionalSeconds: true)
    guard let due = try? format.parse(renewAfter), let expiry = try? format.parse(certificateExpires) else {
      return nil
    }
    return max(due, last + min(max(1, expiry.timeIntervalSince(due) / 4), 600))
  }
}

/// The last word from a gateway, by which a device that is offline goes.
struct Contact: Codable, Equatable, Sendable {
  let view: DeviceView
  var date: Date
}

/// A device's two files. Its calls block.
struct DeviceFiles: Sendable {
  private static let name: String = "device"

  private let enrolments: Shelf<Enrolment>
  private let contacts: Shelf<Contact>

  init(in store: SecureStore) {
    (enrolments, contacts) = (Shelf("enrolment", in: store), Shelf("contact", in: store))
  }

  func enrolment() throws -> Enrolment? { try enrolments.value(for: Self.name) }
  func contact() throws -> Contact? { try contacts.value(for: Self.name) }

  func replace(with enrolment: Enrolment) throws {
    try contacts.removeAll()
    try enrolments.update(Self.name) { $0 = enrolment }
  }

  /// Unless another process has activated the store anew meanwhile.
  func save(_ enrolment: Enrolment, isChanged: Bool, _ contact: Contact?) throws {
    guard try self.enrolment()?.device == enrolment.device else { return }
    if isChanged { try enrolments.update(Self.name) { if $0?.device == enrolment.device { $0 = enrolment } } }
    if let contact { try contacts.update(Self.name) { $0 = contact } }
  }
}

/// A new key, and the request for its certificate.
struct KeyRequest: Sendable {
  struct Answer: Decodable {
    let device: String
    let certificate: String
  }

  let key: String
  let csr: String

  init() throws {
    let key = try PrivateKey()
    (self.key, csr) = try (key.pem(), CertificateRequest(for: key).pem())
  }
}
