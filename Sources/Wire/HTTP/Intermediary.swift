// The rules for intermediaries (RFC 9110 §7.6) that the gateway and the agent share.

extension RequestHead {
  /// The value of `Allow` in a proxy's own answers. It forwards extension methods too, which no list could name.
  package static let forwardedMethods = "GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS, CONNECT"

  /// Whether it carries a credential that authenticates the connection, and so all later requests on it.
  package var authenticatesConnection: Bool {
    fields.contains(.authorization)
      && fields.values(.authorization).contains { fields[$0].isConnectionAuthenticationScheme }
  }

  /// Counts this hop in an OPTIONS request's `Max-Forwards` (RFC 9110 §7.6.2). Returns false if no hop is left, and the
  /// proxy must then answer with `ResponseHead.optionsResponse`.
  package mutating func decrementMaxForwards() -> Bool {
    guard method == .options, let value = fields.first(.maxForwards), let count = fields[value].decimalValue else {
      return true
    }
    guard count > 0 else { return false }
    fields.remove(.maxForwards)
    fields.append("Max-Forwards", String(count - 1))
    return true
  }
}

extension Span where Element == UInt8 {
  /// Whether this challenge or credential is of a scheme that authenticates a connection.
  package var isConnectionAuthenticationScheme: Bool {
    starts(ignoringCaseWith: "ntlm") || starts(ignoringCaseWith: "negotiate") || starts(ignoringCaseWith: "kerberos")
  }
}

extension ResponseHead {
  /// A proxy's own answer to OPTIONS.
  package static var optionsResponse: ResponseHead {
    var head = ResponseHead(status: 200)
    head.fields.append("Allow", RequestHead.forwardedMethods)
    return head
  }

  /// Adds the `Date` that caches need to a final response that has none (RFC 9110 §6.6.1). gRPC is left alone: it is
  /// never cached, and its clients hand every header to the program as the server's metadata.
  package mutating func addMissingDate() {
    guard status >= 200, !fields.contains(.date) else { return }
    let isGRPC = fields.all.contains {
      fields[$0.name].equals(ignoringCase: "content-type")
        && fields[$0.value].starts(ignoringCaseWith: "application/grpc")
    }
    guard !isGRPC else { return }
    fields.append("Date", httpDate(unixTime: Instant.unixTime))
  }

  /// Adds `Proxy-Support` to a 401 that offers NTLM or Negotiate. Without it, browsers don't try those through a proxy
  /// (RFC 4559 §6).
  package mutating func addProxySupportHeader() {
    guard status == 401 else { return }
    var isOffered = false
    fields.forEachMember(of: .wwwAuthenticate) {
      if $0.isConnectionAuthenticationScheme { isOffered = true }
    }
    if isOffered { fields.append("Proxy-Support", "Session-Based-Authentication") }
  }
}

/// Formats an HTTP date, as in `Sun, 06 Nov 1994 08:49:37 GMT`. `strftime` would follow the locale of an app that
/// embeds the client.
package func httpDate(unixTime: Int) -> String {
  let date = UTCDate(unixTime: unixTime)
  func padded(_ number: Int) -> String { number < 10 ? "0\(number)" : "\(number)" }
  let weekday = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"][date.weekday]
  let month = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"][date.month - 1]
  let clock = "\(padded(date.hour)):\(padded(date.minute)):\(padded(date.second))"
  return "\(weekday), \(padded(date.day)) \(month) \(date.year) \(clock) GMT"
}
