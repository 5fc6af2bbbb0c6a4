/// The header names that the gateway acts on, recognised once so that later lookups compare one byte.
@usableFromInline package enum FieldName: UInt8, Sendable {
  case other
  case authorization, connection, contentLength, cookie, date, expect, host, http2Settings, keepAlive
  case maxForwards, origin, priority
  case proxyAuthenticate, proxyAuthorization, proxyConnection, proxyStatus, secFetchSite, secWebSocketAccept
  case secWebSocketKey, te, traceparent, trailer, transferEncoding, upgrade, vary, wwwAuthenticate
  /// Any `Sallyport-*` header, also with the underscore that CGI servers take for a dash.
  case sallyport

  package init(_ name: Bytes) {
    @inline(__always) func matches(_ lowercase: StaticString) -> Bool { name.starts(ignoringCaseWith: lowercase) }
    self =
      switch name.count {
      case 2 where matches("te"): .te
      case 4 where matches("date"): .date
      case 4 where matches("host"): .host
      case 4 where matches("vary"): .vary
      case 6 where matches("cookie"): .cookie
      case 6 where matches("expect"): .expect
      case 6 where matches("origin"): .origin
      case 7 where matches("trailer"): .trailer
      case 7 where matches("upgrade"): .upgrade
      case 8 where matches("priority"): .priority
      case 10 where matches("connection"): .connection
      case 10 where matches("keep-alive"): .keepAlive
      case 11 where matches("traceparent"): .traceparent
      case 12 where matches("max-forwards"): .maxForwards
      case 12 where matches("proxy-status"): .proxyStatus
      case 13 where matches("authorization"): .authorization
      case 14 where matches("content-length"): .contentLength
      case 14 where matches("http2-settings"): .http2Settings
      case 14 where matches("sec-fetch-site"): .secFetchSite
      case 16 where matches("proxy-connection"): .proxyConnection
      case 16 where matches("www-authenticate"): .wwwAuthenticate
      case 17 where matches("sec-websocket-key"): .secWebSocketKey
      case 17 where matches("transfer-encoding"): .transferEncoding
      case 18 where matches("proxy-authenticate"): .proxyAuthenticate
      case 19 where matches("proxy-authorization"): .proxyAuthorization
      case 20 where matches("sec-websocket-accept"): .secWebSocketAccept
      case 10... where matches("sallyport") && (name[9] == UInt8(ascii: "-") || name[9] == UInt8(ascii: "_")):
        .sallyport
      default: .other
      }
  }

  /// This name's bit in a set of names.
  @inlinable var bit: UInt32 { 1 &<< UInt32(rawValue) }

  /// Whether it describes one connection or a message's framing, which each hop's codec writes for itself.
  package var isHopByHop: Bool {
    switch self {
    case .connection, .contentLength, .host, .http2Settings, .keepAlive, .proxyConnection, .te, .transferEncoding,
      .upgrade:
      true
    default: false
    }
  }
}
