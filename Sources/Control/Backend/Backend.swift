import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportProxy
import SallyportTransport
import SallyportWire

/// The listener for application servers.
enum Backend: Service {
  private struct WebKey: Encodable {
    let kty = "EC"
    let crv = "P-256"
    let alg = "ES256"
    let use = "sig"
    let kid: String
    let x: String
    let y: String
  }

  static let name = "backend"

  static func tls(in profiles: ServiceTLS) -> TLSServerProfile? { profiles.backend }

  static func serve(_ call: LocalRequest, from peer: ServicePeer, gateway: any RunningGateway) throws(LocalRequestError)
  {
    guard admits(peer, under: gateway.snapshot, trust: gateway.serviceTLS.backendTrust) else {
      throw LocalRequestError(403, "This caller is not among backend.clients.")
    }
    if call.segments == ["GNP1.0"] { return try Notifications.serve(call, on: gateway) }
    guard gateway.control.registryCache.isCurrent else { throw LocalRequestError(.registryUnavailable) }
    let settings = gateway.snapshot.configuration.assertions
    let keys = gateway.control.registryCache.signingKeys.published(at: Instant.unixTime, under: settings)
    switch (call.method, call.segments) {
    case (.get, [".well-known", "jwks.json"]):
      call.answer(json: ["keys": keys.map { WebKey(kid: $0.id, x: $0.x, y: $0.y) }])
    case (.get, ["verifyGDAuthToken"]):
      let fields = verdict(on: call.field("x-good-gd-authtoken") ?? "", keys: keys, gateway)
      call.answer(
        type: "text/plain", body: Bytes(), fields: fields ?? [("X-Good-GD-AuthResponseCode", "402 Invalid Token")])
    default: throw LocalRequestError(404, "Try /GNP1.0, GET /.well-known/jwks.json or GET /verifyGDAuthToken.")
    }
  }

  /// The listener stays where it is until a restart, so what a later file leaves out opens it to loopback alone.
  static func accepts(_ address: IPAddress, under snapshot: ConfigurationSnapshot) -> Bool {
    guard let settings = snapshot.configuration.backend else { return false }
    guard settings.networks.isEmpty else { return settings.networks.contains { $0.contains(address) } }
    return !settings.authorities.isEmpty || address.scope == .loopback
  }

  private static func admits(_ peer: ServicePeer, under snapshot: ConfigurationSnapshot, trust: ClientTrust) -> Bool {
    guard accepts(peer.address, under: snapshot) else { return false }
    guard snapshot.configuration.backend?.authorities.isEmpty == false else { return true }
    guard let client = peer.session?.client, Instant.unixTime < client.expiry else { return false }
    return trust.objection(toUser: client.userName, serials: client.serials, keys: client.keys) == nil
  }

  /// A token counts only while its device is in good standing.
  private static func verdict(on text: String, keys: [SigningKey], _ gateway: any RunningGateway) -> [(
    name: StaticString, value: String
  )]? {
    guard let payload = keys.lazy.compactMap({ $0.payload(ofSealed: text) }).first,
      let token = try? AuthToken(json: payload),
      Instant.unixTime < token.created + AuthToken.lifetime,
      let (device, isUserDisabled) = gateway.control.registryCache.device(token.device),
      Instant.unixTime < device.end ?? .max,
      gateway.snapshot.authenticator.status(of: device, isUserDisabled: isUserDisabled) == .active
    else { return nil }
    return [
      ("X-Good-GD-AuthResponseCode", "100 OK"), ("X-Good-GD-UserID", device.user), ("X-Good-GD-AppID", device.app),
      ("X-Good-GD-ContainerID", device.id), ("X-Good-GD-AuthChallenge", token.challenge),
      ("X-Good-GD-Server", token.server),
      ("X-Good-GD-AuthTokenVersion", "2"), ("X-Good-GD-AuthTokenCreationTime", "\(token.created)"),
    ]
  }
}
