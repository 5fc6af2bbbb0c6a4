import SallyportBroker
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportPolicy

/// An activated app on this machine that can vouch for a new one, so that the user needs no access key.
public struct Voucher: Sendable {
  enum Address: Sendable {
    case device(Device)
    case process(Broker, instance: String)
  }

  /// How long the user has to answer the other app's question.
  private static let consentTimeout = Duration.seconds(300)

  /// The gateway that the new app will belong to.
  ///
  /// It is the other app's word, so an app that knows its own gateway and CAs should put those here. Set its `proxy` if
  /// there is one.
  public var gateway: Gateway
  let offer: VoucherOffer
  private let address: Address

  init(_ offer: VoucherOffer, at address: Address) {
    self.offer = offer
    self.address = address
    gateway = Gateway(urls: offer.gateways, trust: Trust(pem: offer.authorities, includesSystem: offer.trustsSystem))
  }

  /// The id of the app that vouches.
  public var app: String { offer.app }
  /// The name of its user, who will be the new app's user too.
  public var user: String { offer.user }
  /// The policy that the new store's password must meet, or nil if there is none.
  public var passwordPolicy: PasswordPolicy? { offer.passwordPolicy.map(PasswordPolicy.init) }

  @NetworkActor func vouch(for request: VouchRequest) async throws -> EnrolmentResponse {
    switch address {
    case .device(let device): return try await device.access.localApps.voucher.vouch(for: request)
    case .process(let broker, let instance):
      do {
        guard let connection = try broker.connect(to: instance, timeout: Self.consentTimeout) else {
          throw ClientError(.providerMissing, "the app \(app) is no longer running")
        }
        return try await connection.ask(BrokerRequest.vouch(request: request), for: EnrolmentResponse.self)
      } catch {
        throw ClientError(asking: "the app \(app)", error)
      }
    }
  }
}

/// The question that an app puts to its user before it vouches for another.
public struct ActivationConsentRequest: Sendable, Equatable {
  /// The id of the app that is to be activated. The user is entitled to it, but that the caller is this app is its own claim.
  public let app: String
  /// The id of the process that asks, from the kernel. It is 0 if the process is in another PID namespace.
  public let processID: Int32
  /// The path of that process's program, if it can be read. It is a hint for the user, and no proof.
  public let executable: String?
}
