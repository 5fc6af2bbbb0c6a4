import SallyportBroker
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportSecureStore

/// An app that vouches for the activation of others.
@NetworkActor final class VoucherRole {
  typealias Consent = @Sendable (ActivationConsentRequest) async -> Bool

  /// Asks the user, or is nil while the app doesn't offer to vouch.
  private var consent: Consent?
  private unowned let apps: LocalApps
  /// Whether the user is being asked. One question at a time keeps another program from piling them up.
  private var isAsking = false

  init(of apps: LocalApps) {
    self.apps = apps
  }

  var roles: [Broker.Role] { consent == nil ? [] : [.voucher] }

  func setConsent(_ consent: Consent?) throws(ClientError) {
    self.consent = consent
    try apps.publishRoles()
  }

  /// Describes this app to the one that it is to vouch for. The device is authorised.
  func offer() throws(BrokerRefusal) -> VoucherOffer {
    let snapshot = apps.snapshot
    let policy = apps.store.knownPasswordStatus.policy
    guard let enrolment = apps.runtime?.enrolment, let user = snapshot.names?.user else { throw BrokerRefusal(.locked) }
    guard let view = snapshot.localApps, view[enrolment.app]?.mayVouch == true else {
      throw BrokerRefusal(.notEntitled, message: "the administrator has not set easy_activation for \(enrolment.app)")
    }
    guard !apps.store.wasUnlockedWithSavedKey || policy?.wantsPasswordInForeground != true else {
      throw BrokerRefusal(.locked, message: "it is open only for work in the background")
    }
    return VoucherOffer(
      app: enrolment.app, user: user, gateways: enrolment.gateways, authorities: enrolment.trust.pem,
      trustsSystem: enrolment.trust.includesSystem, passwordPolicy: policy,
      delegateRank: view.delegates.firstIndex(of: enrolment.app))
  }

  func offerToOthers() async throws(BrokerRefusal) -> VoucherOffer {
    guard consent != nil else { throw BrokerRefusal(.notOffered) }
    try await apps.requireServing()
    return try offer()
  }

  /// Asks the user, and then the gateway, on behalf of another process.
  func vouch(for request: VouchRequest, on connection: BrokerConnection) async throws -> EnrolmentResponse {
    _ = try await offerToOthers()
    // The user is thus only ever shown an id that the administrator has listed.
    try apps.snapshot.localApps?.requireEntitlement(to: request.app)
    guard let consent, !isAsking else { throw BrokerRefusal(.busy) }
    let question = ActivationConsentRequest(
      app: request.app, processID: connection.peer.id, executable: connection.peer.executable)
    isAsking = true
    defer { isAsking = false }
    guard try await connection.whileOpen({ await consent(question) && !Task.isCancelled }) else {
      apps.runtime?.note("vouch.declined", ["app": .word(request.app)])
      throw BrokerRefusal(.declined)
    }
    _ = try await offerToOthers()
    do { return try await vouch(for: request) } catch {
      let failure = ClientError(wrapping: error)
      throw BrokerRefusal(.gateway, code: failure.code.rawValue, message: failure.description)
    }
  }

  /// Asks the gateway. The user has consented.
  func vouch(for request: VouchRequest) async throws -> EnrolmentResponse {
    guard let runtime = apps.runtime else { throw DeviceError.passwordRequired }
    let response = try await runtime.vouch(for: request)
    runtime.note("vouch", ["app": .word(request.app), "device": .word(response.device)])
    return response
  }
}
