import SallyportConfiguration
import SallyportCrypto
import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// The `Sallyport-Assertion`s that one worker has signed. Each is used for the first half of its life.
final class AssertionCache {
  private struct Subject: Hashable {
    let user: String
    let groups: [String]
    let device: String?
    let app: String?
    let origin: Origin
  }

  private struct Claims: Encodable {
    let iss: String
    let sub: String
    let aud: String
    let iat: Int
    let exp: Int
    let groups: [String]
    let app: String?
    let device: String?
  }

  private static let limit = 16384

  private var signed: [Subject: (token: String, keyID: String, usable: Range<Int>)] = [:]

  func assertion(of identity: Identity, for origin: Origin, keys: SigningKeys, settings: Configuration.Assertions)
    throws(Termination) -> String
  {
    let now = Instant.unixTime
    guard let key = keys.current(at: now) else {
      throw Termination(.signOnFailed, cause: "there is no signing key")
    }
    let subject = Subject(
      user: identity.user, groups: identity.groups, device: identity.device, app: identity.app, origin: origin)
    if let known = signed[subject], known.keyID == key.id, known.usable.contains(now) { return known.token }

    let claims = Claims(
      iss: settings.issuer, sub: identity.user, aud: "\(origin.scheme.rawValue)://\(origin.server)", iat: now,
      exp: now + settings.lifetime, groups: identity.groups, app: identity.app, device: identity.device)
    do {
      let token = try key.webToken(claims: claims.json)
      if signed.count >= Self.limit { removeAll() }
      signed[subject] = (token, key.id, now..<now + settings.lifetime / 2)
      return token
    } catch {
      throw Termination(.signOnFailed, cause: error.description)
    }
  }

  func removeAll() {
    signed = [:]
  }
}
