import FoundationEssentials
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

/// The last word from a gateway, by which a device that is offline goes.
struct Contact: Codable, Equatable, Sendable {
  let view: DeviceView
  var date: Date
}

/// A device's two files. Its calls block.
struct DeviceFiles: Sendable {
  private static let name = "device"

  private let enrolments: Shelf<Enrolment>
  private let contacts: Shelf<Contact>

  init(in store: SecureStore) {
    enrolments = Shelf("enrolment", in: store)
    contacts = Shelf("contact", in: store)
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
