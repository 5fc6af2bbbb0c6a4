import FoundationEssentials
import SallyportDeviceProtocol

/// Keeps a device's enrolment usable: it renews the certificate, and updates the CAs that are trusted for the gateway.
/// It keeps the enrolment in memory through an idle lock, so that a wipe can still arrive.
final class EnrolmentManager {
  private(set) var enrolment: DeviceEnrolment
  private let environment: DeviceEnvironment
  private var isSaved = true
  private var lastRenewalAttempt = Date.distantPast
  private var isStopped = false

  init(_ enrolment: DeviceEnrolment, in environment: DeviceEnvironment) {
    self.enrolment = enrolment
    self.environment = environment
    environment.transport.use(enrolment)
  }

  func stop() {
    isStopped = true
    environment.transport.use(nil)
  }

  /// Uses an enrolment that has been saved in the store, if it is of the same device.
  func adopt(_ saved: DeviceEnrolment) {
    guard saved.device == enrolment.device else { return }
    enrolment = saved
    isSaved = true
    environment.transport.use(saved)
  }

  /// Trusts the CAs that the gateway has announced. They replace the earlier ones only if they vouch for the gateway
  /// that sent them, since a device that trusts no gateway could never be sent a corrected list.
  func updateTrust(to authorities: [String]) {
    guard !authorities.isEmpty else { return }
    var trust = TrustedAuthorities(pem: authorities.joined(), includesSystem: false)
    guard trust != enrolment.trust else { return }
    if !environment.transport.wouldAcceptGateway(under: trust) {
      trust = enrolment.trust
      trust.pem += authorities.filter { !trust.pem.contains($0) }.map { "\n" + $0 }.joined()
    }
    guard trust != enrolment.trust else { return }
    enrolment.trust = trust
    isSaved = false
    environment.transport.trust(trust)
  }

  /// Returns when to try the next renewal, or nil if the gateway would refuse it. Attempts are spaced out, since a clock
  /// that is far ahead would otherwise make the device renew without end.
  func renewalDate(under view: DeviceView) -> Date? {
    if view.state == .expired { return .distantPast }
    guard view.state == .active, let due = Timestamp(text: view.renewAfter)?.date,
      let expiry = Timestamp(text: view.certificateExpires)?.date
    else { return nil }
    let spacing = min(max(1, expiry.timeIntervalSince(due) / 4), 600)
    // An attempt that lies in the future was made before the clock was set back.
    return lastRenewalAttempt > environment.scheduler.date ? due : max(due, lastRenewalAttempt + spacing)
  }

  /// Renews the certificate if that is due, and returns the new one's expiry. A failure is thrown only once the old
  /// certificate has expired.
  func renewIfDue(under view: DeviceView, onFailure: (any Error) -> Void) async throws -> Date? {
    let now = environment.scheduler.date
    guard let due = renewalDate(under: view), due <= now else { return nil }
    lastRenewalAttempt = now
    do { return try await renew() } catch {
      onFailure(error)
      guard view.state == .active else { throw error }
      return nil
    }
  }

  /// Saves the contact, and the enrolment if it has changed. What can't be saved now, as during an idle lock, is saved
  /// the next time.
  func save(_ contact: GatewayContact?) async {
    let enrolment = enrolment
    let hasChanged = !isSaved
    let saved: Void? = try? await environment.scheduler.runBlocking { [storage = environment.storage] in
      // Another process may have activated the store again.
      guard try storage.enrolment()?.device == enrolment.device else { return }
      if hasChanged { try storage.updateEnrolment { if $0?.device == enrolment.device { $0 = enrolment } } }
      if let contact { try storage.setContact(contact) }
    }
    if saved != nil, self.enrolment == enrolment { isSaved = true }
  }

  private func renew() async throws -> Date? {
    let keys = environment.keys
    let (key, csr) = try await environment.scheduler.runBlocking { try keys.makeKey() }
    let response = try await environment.transport.call(
      .renew, with: RenewalRequest(csr: csr), returning: EnrolmentResponse.self)
    let expiry = try keys.expiry(ofCertificate: response.certificate, key: key)
    guard !isStopped else { return nil }
    enrolment.certificate = response.certificate
    enrolment.key = key
    isSaved = false
    await save(nil)
    if !isStopped { environment.transport.use(enrolment) }
    return expiry
  }
}
