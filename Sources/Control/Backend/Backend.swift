import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportProxy
import SallyportTransport
import SallyportWire

/// The endpoints of the backend listener, which application servers use.
enum Backend: Service {
  /// A public key as a JSON Web Key (RFC 7517).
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

  static func serve(_ request: LocalRequest, from peer: ServicePeer, gateway: any RunningGateway)
    throws(LocalRequestError)
  {
    guard admits(peer, under: gateway.snapshot, trust: gateway.serviceTLS.backendTrust) else {
      throw LocalRequestError(403, "This caller is not among backend.clients.")
    }
    var request = request
    request.sender = .server(peer.session?.client?.userName ?? "\(peer.address)")
    if request.segments == ["GNP1.0"] { return try GNPRequest.serve(request, on: gateway) }
    guard gateway.control.registryCache.isCurrent else { throw LocalRequestError(.registryUnavailable) }
    let settings = gateway.snapshot.configuration.assertions
    let keys = gateway.control.registryCache.signingKeys.published(at: Instant.unixTime, under: settings)
    switch (request.method, request.segments) {
    case (.get, [".well-known", "jwks.json"]):
      request.respond(json: ["keys": keys.map { WebKey(kid: $0.id, x: $0.x, y: $0.y) }])
    case (.get, ["verifyGDAuthToken"]):
      let token = request.header("x-good-gd-authtoken") ?? ""
      let headers = verify(
        token, keys: keys, registryCache: gateway.control.registryCache, authenticator: gateway.snapshot.authenticator)
      request.respond(
        type: "text/plain", body: Bytes(), headers: headers ?? [("X-Good-GD-AuthResponseCode", "402 Invalid Token")])
    default: throw LocalRequestError(404, "Try /GNP1.0, GET /.well-known/jwks.json or GET /verifyGDAuthToken.")
    }
  }

  /// Whether an address may connect. The listener stays bound until a restart, so if a reload removes both `networks`
  /// and the client authorities, only loopback may connect.
  static func accepts(_ address: IPAddress, under snapshot: ConfigurationSnapshot) -> Bool {
    guard let settings = snapshot.configuration.backend else { return false }
    guard settings.networks.isEmpty else { return settings.networks.contains { $0.contains(address) } }
    return !settings.authorities.isEmpty || address.scope == .loopback
  }

  private static func admits(_ peer: ServicePeer, under snapshot: ConfigurationSnapshot, trust: ClientTrust) -> Bool {
    guard accepts(peer.address, under: snapshot) else { return false }
    guard snapshot.configuration.backend?.authorities.isEmpty == false else { return true }
    guard let client = peer.session?.client, Instant.unixTime < client.expiry else { return false }
    return trust.rejection(ofUser: client.userName, serials: client.serials, keys: client.keys) == nil
  }

  /// Returns the response headers for a valid auth token, or nil. A token is valid only while its device is active.
  private static func verify(
    _ text: String, keys: [SigningKey], registryCache: RegistryCache, authenticator: Authenticator
  )
    -> [(name: StaticString, value: String)]?
  {
    guard let payload = keys.lazy.compactMap({ $0.payload(ofSealed: text) }).first,
      let token = try? AuthToken(json: payload),
      Instant.unixTime < token.created + AuthToken.lifetime,
      let (device, isUserDisabled) = registryCache.device(token.device),
      Instant.unixTime < device.finalExpiry ?? .max,
      authenticator.status(of: device, isUserDisabled: isUserDisabled) == .active
    else { return nil }
    return [
      ("X-Good-GD-AuthResponseCode", "100 OK"), ("X-Good-GD-UserID", device.user), ("X-Good-GD-AppID", device.app),
      ("X-Good-GD-ContainerID", device.id), ("X-Good-GD-AuthChallenge", token.challenge),
      ("X-Good-GD-Server", token.server),
      ("X-Good-GD-AuthTokenVersion", "2"), ("X-Good-GD-AuthTokenCreationTime", "\(token.created)"),
    ]
  }
}
