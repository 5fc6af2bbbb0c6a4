import SallyportCrypto
import SallyportProxy
import SallyportWire

/// What a visitor's sign-in is for: the published host, and the path to return to.
///
/// That host's gateway seals it, and the browser takes it to the portal. So a link can't choose where a code is sent.
struct VisitRequest: Codable, Sendable {
  /// Starts what is sealed, so that nothing else which the gateway seals can pass for it.
  private static let label = Array("visit ".utf8)
  /// The longest path to which a sign-in returns. It passes through the provider, which limits the size of a URL.
  private static let pathLimit = 2048

  /// The published host, and its URL without a path.
  let host: String
  let origin: String
  /// The path, with its query, that the visitor has asked for.
  let path: String
  /// Derived from a secret that the browser has for the published host, so that no other browser can use the code.
  private let challenge: String

  init(for path: String, at site: Origin, in cookie: BrowserCookie) {
    host = site.server.host.description
    origin = site.description
    let candidates = [path, String(path.prefix { $0 != "?" })]
    self.path = candidates.first { $0.hasPrefix("/") && $0.utf8.count <= Self.pathLimit } ?? "/"
    challenge = cookie.derive("visit", for: host)
  }

  /// Returns nil unless a gateway with these keys has sealed the text.
  init?(sealed text: String, keys: SigningKeys) {
    guard let request = keys.open(Self.self, sealedIn: text, after: Self.label) else { return nil }
    self = request
  }

  func sealed(with key: SigningKey) -> String {
    key.seal(Self.label + json)
  }

  func wasBegun(with cookie: BrowserCookie) -> Bool {
    cookie.derive("visit", for: host) == challenge
  }

  /// Where the browser brings the code.
  func handOverURL(code: SessionSecret) -> String {
    "\(origin)\(Visit.handOverPath)?code=\(code.text)"
  }
}
