import FoundationEssentials
import SallyportCrypto
import SallyportSecureStore

/// Keeps a device's enrolment fit for use: its certificate, and the authorities that it trusts for the gateway. It
/// outlasts an idle lock, so that an order to wipe still arrives.
@Network final class Membership {
  private(set) var enrolment: Enrolment
  private let uplink: Uplink
  private let store: SecureStore
  private let proxy: URL?
  private var isSaved = true
  private var lastRenewal: Date = .distantPast
  private var hasEnded = false

  init(_ enrolment: Enrolment, in store: SecureStore, on uplink: Uplink, proxy: URL?) {
    self.enrolment = enrolment
    self.store = store
    self.uplink = uplink
    self.proxy = proxy
    connect()
  }

  func end() {
    hasEnded = true
    uplink.change(to: Gateway(urls: []), as: nil)
  }

  /// The list takes the place of the earlier ones only if it vouches for the gateway that sent it, since a device that
  /// trusts no gateway could never be told of a better one.
  func adopt(authorities: [String]) {
    guard !authorities.isEmpty else { return }
    var trust = Trust(pem: authorities.joined())
    guard trust != enrolment.trust else { return }
    if !uplink.wouldAcceptGateway(under: trust) {
      trust = enrolment.trust
      trust.pem += authorities.filter { !trust.pem.contains($0) }.map { "\n" + $0 }.joined()
    }
    guard trust != enrolment.trust else { return }
    enrolment.trust = trust
    isSaved = false
    uplink.trust(trust)
  }

  func renewalDate(under view: DeviceView) -> Date? { view.renewalDate(afterTryAt: lastRenewal) }

  /// Gives the new certificate's expiry, or nil if there is none. A failure matters only once the old one has expired.
  func renewIfDue(under view: DeviceView) async throws -> Date? {
    guard let due = renewalDate(under: view), due <= Date() else { return nil }
    lastRenewal = Date()
    do {
      let request = try await blocking { try KeyRequest() }
      let answer: KeyRequest.Answer = try await uplink.call("POST", "renew", body: ["csr": request.csr])
      let expiry = try Credential(certificate: answer.certificate, key: request.key).leaf.expiry
      guard !hasEnded else { return nil }
      enrolment.certificate = answer.certificate
      enrolment.key = request.key
      isSaved = false
      await save(nil)
      if !hasEnded { connect() }
      return Date(timeIntervalSince1970: Double(expiry))
    } catch {
      guard view.state == "active" else { throw error }
      return nil
    }
  }

  /// What can't be saved now, as during an idle lock, is saved the next time.
  func save(_ contact: Contact?) async {
    let enrolment = enrolment
    let isChanged = !isSaved
    let files = DeviceFiles(in: store)
    let saved: Void? = try? await blocking { try files.save(enrolment, isChanged: isChanged, contact) }
    if saved != nil, self.enrolment == enrolment { isSaved = true }
  }

  private func connect() {
    uplink.change(to: Gateway(urls: enrolment.gateways, trust: enrolment.trust, proxy: proxy), as: enrolment.credential)
  }
}
