import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The listener for application servers.
enum Backend: Service {
  private struct WebKey: Encodable {
    let kty: String = "EC"
    let crv: String = "P-256"
    let alg: String = "ES256"
    let use: String = "sig"
    let kid: String
    let x: String
    let y: String
  }

  static let name: String = "backend"

  static func tls(in deployment: Deployment) -> TLSServerProfile? { deployment.backendTLS }

  static func serve(_ call: Call, from peer: ServicePeer, gateway: Gateway) throws(CallError) {
    guard admits(peer, under: gateway.deployment) else {
      throw CallError(403, "This caller is not among backend.clients.")
    }
    if call.segments == ["GNP1.0"] { return try Notifications.serve(call, on: gateway) }
    guard gateway.shared.roster.isCurrent else { throw CallError(.registryUnavailable) }
    let settings = gateway.deployment.configuration.assertions
    let keys = gateway.shared.roster.signingKeys.published(at: Instant.unixTime, under: settings)
    switch (call.method, call.segments) {
    case (.get, [".well-known", "jwks.json"]):
      call.answer(json: ["keys": keys.map { WebKey(kid: $0.id, x: $0.x, y: $0.y) }])
    case (.get, ["verifyGDAuthToken"]):
      let fields = verdict(on: call.field("x-good-gd-authtoken") ?? "", keys: keys, gateway)
      call.answer(
        type: "text/plain", body: Bytes(), fields: fields ?? [("X-Good-GD-AuthResponseCode", "402 Invalid Token")])
    default: throw CallError(404, "Try /GNP1.0, GET /.well-known/jwks.json or GET /verifyGDAuthToken.")
    }
  }

  /// The listener stays where it is until a restart, so what a later file leaves out opens it to loopback alone.
  static func accepts(_ address: IPAddress, under deployment: Deployment) -> Bool {
    guard let settings = deployment.configuration.backend else { return false }
    guard settings.networks.isEmpty else { return settings.networks.contains { $0.contains(address) } }
    return !settings.authorities.isEmpty || address.scope == .loopback
  }

  private static func admits(_ peer: ServicePeer, under deployment: Deployment) -> Bool {
    guard accepts(peer.address, under: deployment) else { return false }
    guard deployment.configuration.backend?.authorities.isEmpty == false else { return true }
    guard let client = peer.session?.client, Instant.unixTime < client.expiry else { return false }
    return deployment.backendTrust.objection(toUser: client.userName, serials: client.serials, keys: client.keys) == nil
  }

  /// A token counts only while its device is in good standing.
  private static func verdict(on text: String, keys: [SigningKey], _ gateway: Gateway) -> [(
    name: StaticString, value: String
  )]? {
    guard let payload = keys.lazy.compactMap({ $0.payload(ofSealed: text) }).first,
      let token = try? AuthToken(json: payload),
      Instant.unixTime < token.created + AuthToken.lifetime,
      let (device, isUserDisabled) = gateway.shared.roster.device(token.device), Instant.unixTime < device.end ?? .max,
      gateway.deployment.authenticator.standing(of: device, isUserDisabled: isUserDisabled) == .active
    else { return nil }
    return [
      ("X-Good-GD-AuthResponseCode", "100 OK"), ("X-Good-GD-UserID", device.user), ("X-Good-GD-AppID", device.app),
      ("X-Good-GD-ContainerID", device.id), ("X-Good-GD-AuthChallenge", token.challenge),
      ("X-Good-GD-Server", token.server),
      ("X-Good-GD-AuthTokenVersion", "2"), ("X-Good-GD-AuthTokenCreationTime", "\(token.created)"),
    ]
  }
}
