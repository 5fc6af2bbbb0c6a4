import SallyportCrypto
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportWire

// What the gateway changes in the messages that it forwards. The codecs have already dealt with hop-by-hop headers.

extension Fields {
  /// Removes the headers that are meant for the gateway, or that would pass for its own. It applies to both directions
  /// and to trailers.
  mutating func removeGatewayHeaders() {
    remove(.sallyport)
    remove(.proxyAuthorization)
    remove(.proxyAuthenticate)
    guard contains(.proxyStatus) else { return }
    var others: [[UInt8]] = []
    forEachMember(of: .proxyStatus) { member in
      let name = member.extracting(droppingFirst: member.starts(with: "\"") ? 1 : 0)
      // A quote that is left open would let the next member end it, and hide one of ours behind that.
      let quotes = member.indices.count { member[$0] == UInt8(ascii: "\"") }
      let hasEscape = member.firstIndex(of: UInt8(ascii: "\\")) != nil
      if !name.starts(ignoringCaseWith: "sallyport"), quotes % 2 == 0, !hasEscape { others.append(Array(member)) }
    }
    remove(.proxyStatus)
    let list = Array(others.joined(separator: ", ".utf8))
    if !list.isEmpty { append(name: "Proxy-Status".utf8Span.span, value: list.span) }
  }

  /// Adds the gateway to `Via` (RFC 9110 §7.6.3).
  fileprivate mutating func appendVia(receivedOver httpProtocol: HTTPProtocol?, isHTTP10: Bool) {
    let name: StaticString = "Via"
    let value: StaticString = isHTTP10 ? "1.0 sallyport" : httpProtocol == .http1 ? "1.1 sallyport" : "2 sallyport"
    append(name: name.bytes, value: value.bytes)
  }
}

extension RequestHead {
  mutating func setOrigin(to origin: Origin) {
    let authority = origin.authority
    scheme = origin.scheme
    authorityRange = fields.store(authority.utf8Span.span)
  }

  /// Addresses the request to where it really goes, and returns the alias by which its client knows that server.
  @inline(__always) mutating func address(to target: MatchedTarget, from visitorsOrigin: OriginAlias?) -> OriginAlias? {
    var alias = visitorsOrigin
    if target.usesShortName { completeShortName(of: target) }
    if target.changesScheme {
      setOrigin(to: target.origin)
      if alias == nil, target.scheme == .https {
        alias = OriginAlias(client: Origin(scheme: .https, server: target.server), server: target.origin)
      }
    }
    alias?.translate(&self)
    if target.hasPublishedHost { fields.removeGatewayCookies() }
    return alias
  }

  /// Puts the full name into `Host`, since that is the site that was judged, and into the headers that a server compares
  /// with `Host`. Its redirects to the full name need no translation, as that works for the client too.
  private mutating func completeShortName(of target: MatchedTarget) {
    guard let scheme = target.scheme else { return }
    let origin = Origin(scheme: scheme, server: target.server)
    setOrigin(to: origin)
    OriginAlias(client: Origin(scheme: scheme, server: target.requested.server), server: origin)?.translate(&self)
  }

  mutating func prepareForServer(receivedOver httpProtocol: HTTPProtocol) {
    fields.removeGatewayHeaders()
    fields.appendVia(receivedOver: httpProtocol, isHTTP10: isHTTP10)
    // RFC 8441 drops the key, which the HTTP/1.1 handshake with the server still needs.
    if upgrade?.lowercased() == "websocket", httpProtocol.supportsExtendedConnect, !fields.contains(.secWebSocketKey) {
      fields.append("Sec-WebSocket-Key", Base64.encode(randomBytes(count: 16)))
    }
  }
}

extension ResponseHead {
  mutating func prepareForClient(receivedOver httpProtocol: HTTPProtocol?, sentOver clientProtocol: HTTPProtocol) {
    fields.removeGatewayHeaders()
    addMissingDate()
    fields.appendVia(receivedOver: httpProtocol, isHTTP10: isHTTP10)
    if status == 101, clientProtocol.supportsExtendedConnect { fields.remove(.secWebSocketAccept) }
    addProxySupportHeader()
  }

  /// Adds what HTTP/2 would lose on the way to an agent, whose own client uses HTTP/1.
  mutating func appendHTTP1Details() {
    fields.appendOriginalCase()
    let phrase = Array(reason)
    if !phrase.isEmpty { fields.append(name: SallyportHeader.reason.name.bytes, value: phrase.span) }
  }
}
