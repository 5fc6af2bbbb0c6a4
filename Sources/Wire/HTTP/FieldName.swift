/// The field names that the gateway acts on, recognised once so that later lookups compare one byte.
@usableFromInline package enum FieldName: UInt8, Sendable {
  case other
  case authorization, connection, contentLength, cookie, date, expect, host, http2Settings, keepAlive
  case maxForwards, origin
  case proxyAuthenticate, proxyAuthorization, proxyConnection, proxyStatus, secFetchSite, secWebSocketAccept
  case secWebSocketKey, te, traceparent, trailer, transferEncoding, upgrade, vary, wwwAuthenticate
  /// `Sallyport-*`, also with the underscore that CGI servers take for a dash.
  case sallyport

  package init(_ name: Bytes) {
    @inline(__always) func spells(_ lowercase: StaticString) -> Bool { name.starts(ignoringCaseWith: lowercase) }
    self =
      switch name.count {
      case 2 where spells("te"): .te
      case 4 where spells("date"): .date
      case 4 where spells("host"): .host
      case 4 where spells("vary"): .vary
      case 6 where spells("cookie"): .cookie
      case 6 where spells("expect"): .expect
      case 6 where spells("origin"): .origin
      case 7 where spells("trailer"): .trailer
      case 7 where spells("upgrade"): .upgrade
      case 10 where spells("connection"): .connection
      case 10 where spells("keep-alive"): .keepAlive
      case 11 where spells("traceparent"): .traceparent
      case 12 where spells("max-forwards"): .maxForwards
      case 12 where spells("proxy-status"): .proxyStatus
      case 13 where spells("authorization"): .authorization
      case 14 where spells("content-length"): .contentLength
      case 14 where spells("http2-settings"): .http2Settings
      case 14 where spells("sec-fetch-site"): .secFetchSite
      case 16 where spells("proxy-connection"): .proxyConnection
      case 16 where spells("www-authenticate"): .wwwAuthenticate
      case 17 where spells("sec-websocket-key"): .secWebSocketKey
      case 17 where spells("transfer-encoding"): .transferEncoding
      case 18 where spells("proxy-authenticate"): .proxyAuthenticate
      case 19 where spells("proxy-authorization"): .proxyAuthorization
      case 20 where spells("sec-websocket-accept"): .secWebSocketAccept
      case 10... where spells("sallyport") && (name[9] == UInt8(ascii: "-") || name[9] == UInt8(ascii: "_")): .sallyport
      default: .other
      }
  }

  @inlinable var bit: UInt32 { 1 &<< UInt32(rawValue) }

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
