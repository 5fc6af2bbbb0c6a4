import SallyportCrypto
import SallyportProxy
import SallyportWire

/// A sign-in that has begun. The gateway keeps nothing of it: it is sealed, and passes through the provider as
/// `state`. So any node can finish it, and anonymous visitors cost no memory.
struct SignInAttempt: Codable {
  /// The seconds that a person has at the provider.
  static let lifetime = 15 * 60
  /// Starts what is sealed, so that neither this nor an auth token can pass for the other.
  private static let label = Array("sign-in ".utf8)

  let purpose: SignInPurpose
  private let id: String
  private let started: Int
  /// Derived from the secret of the browser that began it, so that no other can finish it.
  private let browser: String

  init(for purpose: SignInPurpose, in cookie: BrowserCookie, at now: Int) {
    self.purpose = purpose
    id = randomText(count: 26)
    started = now
    browser = cookie.derive("browser", for: id)
  }

  /// Opens a `state`, and returns nil unless a gateway with these keys has sealed it.
  init?(state: String, keys: SigningKeys) {
    guard let attempt = keys.open(Self.self, sealedIn: state, after: Self.label) else { return nil }
    self = attempt
  }

  func state(sealedWith key: SigningKey) -> String {
    key.seal(Self.label + json)
  }

  func hasExpired(at now: Int) -> Bool {
    abs(now - started) > Self.lifetime
  }

  func wasBegun(with cookie: BrowserCookie) -> Bool {
    cookie.derive("browser", for: id) == browser
  }

  /// The nonce and the verifier come from the browser's secret, so the `state` does not reveal them.
  func authorizationRequest(in cookie: BrowserCookie, returningTo gateway: Origin) -> AuthorizationRequest {
    AuthorizationRequest(
      redirectURI: "\(gateway)/portal/callback", nonce: cookie.derive("nonce", for: id),
      verifier: cookie.derive("verifier", for: id), started: started, isFresh: purpose.isFresh)
  }
}

extension SigningKeys {
  /// Decodes the JSON that follows a label in sealed text. It returns nil unless one of the keys has sealed that.
  func open<Value: Decodable>(_: Value.Type, sealedIn text: String, after label: [UInt8]) -> Value? {
    guard let payload = all.lazy.compactMap({ $0.key.payload(ofSealed: text) }).first, payload.starts(with: label)
    else { return nil }
    return try? Value(json: Array(payload.dropFirst(label.count)))
  }
}
