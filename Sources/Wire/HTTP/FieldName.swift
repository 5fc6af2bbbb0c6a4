/// The field names that the gateway acts on, recognised once so that later lookups compare one byte.
package enum FieldName: UInt8, Sendable {
  case other
  case authorization, connection, contentLength, cookie, expect, host, http2Settings, keepAlive, origin
  case proxyAuthenticate, proxyAuthorization, proxyConnection, proxyStatus, secFetchSite, secWebSocketAccept
  case secWebSocketKey, te, trailer, transferEncoding, upgrade, vary, wwwAuthenticate
  /// `Sallyport-*`, also with the underscore that CGI servers take for a dash.
  case sallyport

  package init(_ name: Bytes) {
    guard !name.isEmpty else {
      self = .other
      return
    }
    func spells(_ lowercase: StaticString) -> Bool { name.equals(ignoringCase: lowercase) }
    self =
      switch Unicode.Scalar(name[0].lowercased) {
      case "a" where spells("authorization"): .authorization
      case "c" where spells("connection"): .connection
      case "c" where spells("content-length"): .contentLength
      case "c" where spells("cookie"): .cookie
      case "e" where spells("expect"): .expect
      case "h" where spells("host"): .host
      case "h" where spells("http2-settings"): .http2Settings
      case "k" where spells("keep-alive"): .keepAlive
      case "o" where spells("origin"): .origin
      case "p" where spells("proxy-authenticate"): .proxyAuthenticate
      case "p" where spells("proxy-authorization"): .proxyAuthorization
      case "p" where spells("proxy-connection"): .proxyConnection
      case "p" where spells("proxy-status"): .proxyStatus
      case "s" where spells("sec-fetch-site"): .secFetchSite
      case "s" where spells("sec-websocket-accept"): .secWebSocketAccept
      case "s" where spells("sec-websocket-key"): .secWebSocketKey
      case "s" where name.starts(ignoringCaseWith: "sallyport-") || name.starts(ignoringCaseWith: "sallyport_"):
        .sallyport
      case "t" where spells("te"): .te
      case "t" where spells("trailer"): .trailer
      case "t" where spells("transfer-encoding"): .transferEncoding
      case "u" where spells("upgrade"): .upgrade
      case "v" where spells("vary"): .vary
      case "w" where spells("www-authenticate"): .wwwAuthenticate
      default: .other
      }
  }

  /// Whether it describes one connection or a message's framing, which each hop's codec writes for itself.
  package var belongsToOneHop: Bool {
    switch self {
    case .connection, .contentLength, .host, .http2Settings, .keepAlive, .proxyConnection, .te, .transferEncoding,
      .upgrade:
      true
    default: false
    }
  }
}
