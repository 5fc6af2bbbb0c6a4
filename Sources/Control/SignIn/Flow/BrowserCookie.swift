import SallyportCrypto
import SallyportWire

/// A secret that ties sign-ins to the browser that began them.
///
/// A browser that has one uses it for every sign-in, so cookies do not pile up. A new one has a name of its own, so two
/// tabs that begin at the same moment do not overwrite each other's.
struct BrowserCookie {
  private static let prefix = "__Host-sallyport-sign-in-"
  private static let suffixLength = 8
  private static let secretLength = 48
  /// The most cookies of one request that are looked at.
  private static let countLimit = 32

  private let name: String
  private let secret: String

  /// Makes a new one.
  init() {
    name = Self.prefix + randomText(count: Self.suffixLength)
    secret = randomText(count: Self.secretLength)
  }

  private init?(_ pair: Substring) {
    let parts = pair.split(separator: "=", maxSplits: 1)
    guard parts.count == 2, parts[0].hasPrefix(Self.prefix), case let suffix = parts[0].dropFirst(Self.prefix.count),
      suffix.count == Self.suffixLength, parts[1].count == Self.secretLength,
      (suffix + parts[1]).allSatisfy({ $0.isASCII && ($0.isLetter || $0.isNumber) })
    else { return nil }
    name = String(parts[0])
    secret = String(parts[1])
  }

  /// Returns those that a request carries.
  static func all(in request: LocalRequest) -> [BrowserCookie] {
    Array(request.cookiePairs.compactMap(Self.init).prefix(countLimit))
  }

  var header: (name: StaticString, value: String) {
    setCookie(name, to: secret, for: SignInAttempt.lifetime)
  }

  /// Returns a value for one use in one sign-in, from which neither the secret nor another such value follows.
  func derive(_ use: String, for attempt: String) -> String {
    "\(use) \(attempt) \(secret)".s256
  }
}

/// Returns the header that sets a `__Host-` cookie. It is `Lax`, since a sign-in returns from the provider's site.
/// Without `seconds`, it lasts until the browser is closed.
func setCookie(_ name: String, to value: String, for seconds: Int?) -> (name: StaticString, value: String) {
  let age = seconds.map { "Max-Age=\($0); " } ?? ""
  return ("Set-Cookie", "\(name)=\(value); Path=/; \(age)Secure; HttpOnly; SameSite=Lax")
}
