import FoundationEssentials
import SallyportBroker
import SallyportCrypto
import SallyportDeviceProtocol
import Testing

@testable import SallyportClient
@testable import SallyportDeviceCore

struct PeerAuthenticatorTests {
  let authority: CertifiedKey
  let previous: CertifiedKey

  init() throws {
    authority = try CertificateTemplate(.authority, commonName: "devices", days: 9).issue()
    previous = try CertificateTemplate(.authority, commonName: "earlier", days: 9).issue()
  }

  /// Returns the app that a certificate is taken for, or the reason for its refusal.
  func judge(_ template: CertificateTemplate, by issuer: CertifiedKey?, after seconds: Double = 0) throws -> String? {
    let view = LocalAppsView(
      apps: [.init(id: "mail", mayVouch: false, services: [])], delegates: [],
      authorities: try [authority, previous].map { try $0.leaf.pem() }, grace: 1000)
    let enrolment = DeviceEnrolment(
      gateways: [], trust: .init(pem: "", includesSystem: false), device: "d", user: "", app: "", certificate: "",
      key: "")
    let authenticator = PeerAuthenticator(enrolment: enrolment, user: "erin", view: view, date: Date() + seconds)
    let certificate = try template.issue(by: issuer).leaf
    do { return try authenticator.identify(certificate, ownUser: "erin.old").app } catch {
      return (error as? BrokerRefusal)?.message
    }
  }

  func device(user: String = "erin", app: String = "mail") -> CertificateTemplate {
    CertificateTemplate(device: "d2", user: user, app: app, seconds: 1000)
  }

  @Test func anAppOfTheSameUserIsKnownUnderEitherNameAndAuthority() throws {
    #expect(try judge(device(), by: authority) == "mail")
    #expect(try judge(device(user: "erin.old"), by: previous) == "mail")
    #expect(try judge(device(), by: authority, after: 1500) == "mail")
  }

  @Test func everyOtherCertificateIsRefused() throws {
    let foreign = "the two apps are not activated at the same gateway"
    let namesake = try CertificateTemplate(.authority, commonName: "devices", days: 9).issue()
    #expect(try judge(device(), by: nil) == foreign)
    #expect(try judge(device(), by: namesake) == foreign)
    #expect(try judge(CertificateTemplate(.client, commonName: "erin", days: 1), by: authority) == foreign)
    #expect(try judge(device(user: "mallory"), by: authority) == "the two apps are not activated for the same user")
    #expect(try judge(device(app: "games"), by: authority) == "the user may not use the app games")
    #expect(try judge(device(), by: authority, after: 2500) == "the certificate of mail is past renewal")
  }
}
