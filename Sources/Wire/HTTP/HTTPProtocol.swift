/// A version of HTTP and its transport, by the name that ALPN gives it.
///
/// Code that treats versions differently asks for the capability that it means, so that a new version is a case in
/// each of these switches.
package enum HTTPProtocol: String, CaseIterable, Sendable {
  case http1 = "http/1.1"
  case h2
  case h2c

  /// Whether one connection carries many exchanges at once.
  package var isMultiplexed: Bool {
    switch self {
    case .http1: false
    case .h2, .h2c: true
    }
  }

  /// Whether a switch of protocols is an extended CONNECT that any 2xx accepts (RFC 8441), in place of Upgrade and 101.
  package var supportsExtendedConnect: Bool {
    switch self {
    case .http1: false
    case .h2, .h2c: true
    }
  }

  /// Whether messages keep the letter case of header names, and the reason phrase.
  package var preservesHeaderCase: Bool {
    switch self {
    case .http1: true
    case .h2, .h2c: false
    }
  }

  /// Whether a request can leave out its scheme and authority, which shows that it is not meant for a proxy.
  package var hasOriginForm: Bool {
    switch self {
    case .http1: true
    case .h2, .h2c: false
    }
  }
}
