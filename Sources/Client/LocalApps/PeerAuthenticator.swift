import FoundationEssentials
import SallyportBroker
import SallyportCrypto
import SallyportDeviceCore
import SallyportDeviceProtocol

/// Another app of the same user, which has proved that it holds the key of its device certificate.
struct PeerApp: Sendable {
  let app: String
}

/// Proves this app's identity to another, and judges the other's, without the gateway.
///
/// The kernel says only which Unix user a process has. Which app it is follows from the certificate in its store.
struct PeerAuthenticator: Sendable {
  let enrolment: DeviceEnrolment
  /// The user's present name. Certificates keep the name that they were issued with until they are renewed.
  let user: String
  let view: LocalAppsView
  let date: Date

  /// Encrypts the connection, and returns who is at its other end. It blocks.
  func authenticate(on connection: BrokerConnection, isServer: Bool) throws -> PeerApp {
    let own = try CertifiedKey(certificate: enrolment.certificate, key: enrolment.key)
    let certificate = try connection.startTLS(presenting: own, isServer: isServer)
    return try identify(certificate, ownUser: own.leaf.deviceUser)
  }

  func identify(_ certificate: Certificate, ownUser: String?) throws -> PeerApp {
    let authorities = try Certificate.all(in: Array(view.authorities.joined(separator: "\n").utf8))
    let trust = try TrustStore(TrustAnchors(includesSystem: false, certificates: authorities))
    guard trust.verificationError(for: [certificate]) == nil,
      let app = certificate.deviceApp, let peerUser = certificate.deviceUser
    else { throw Self.refusal("the two apps are not activated at the same gateway") }
    guard peerUser == user || peerUser == ownUser else {
      throw Self.refusal("the two apps are not activated for the same user")
    }
    guard date.timeIntervalSince1970 < Double(certificate.expiry) + Double(view.grace) else {
      throw Self.refusal("the certificate of \(app) is past renewal")
    }
    try view.requireEntitlement(to: app)
    return PeerApp(app: app)
  }

  private static func refusal(_ message: String) -> BrokerRefusal { BrokerRefusal(.notEntitled, message: message) }
}

extension LocalAppsView {
  func requireEntitlement(to app: String) throws(BrokerRefusal) {
    guard self[app] != nil else { throw BrokerRefusal(.notEntitled, message: "the user may not use the app \(app)") }
  }
}
