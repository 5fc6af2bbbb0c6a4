import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A published host as one visitor addresses it, under one configuration.
final class PublishedSite {
  /// The host, with the port that the visitor has used.
  let origin: Origin
  /// The translation between that and the server's own origin, if they differ.
  let alias: OriginAlias?

  /// The host and port as the visitor writes them, and as the server's rule has them.
  private let visitorsAuthority: [UInt8]
  private let serversAuthority: [UInt8]
  private let originText: [UInt8]
  private let publication: Publication

  /// Returns nil unless the authority is that of a published host.
  init?(authority: Bytes, in accessList: AccessList) {
    guard let visited = Endpoint(authority, defaultPort: Scheme.https.defaultPort),
      let publication = accessList.publication(of: visited.host)?.publication
    else { return nil }
    let server = Endpoint(visited.host, port: publication.port)
    origin = Origin(scheme: .https, server: visited)
    alias = OriginAlias(client: origin, server: accessList.match(RequestTarget(server, scheme: .https)).origin)
    visitorsAuthority = Array(authority)
    serversAuthority = Array(Origin(scheme: .https, server: server).authority.utf8)
    originText = Array(origin.description.utf8)
    self.publication = publication
  }

  func isWritten(as authority: Bytes) -> Bool {
    let own = visitorsAuthority
    return authority.equals(own.span)
  }

  /// Makes a visitor's request the one that a device would send through the proxy.
  func address(_ request: inout RequestHead) {
    let authority = serversAuthority
    request.scheme = .https
    request.authorityRange = request.fields.store(authority.span)
  }

  // MARK: Other origins

  /// Throws if a page of another origin has made the browser send a request that may change something, or open a
  /// WebSocket. The cookie's `SameSite` does not stop the company's other hosts, which are the same site.
  func checkOrigin(of request: borrowing RequestHead) throws(Termination) {
    let isSafe = request.method == .get || request.method == .head || request.method == .options
    guard !isSafe || request.upgrade != nil else { return }
    let fields = request.fields
    let site = fields.first(.secFetchSite)
    let isSameOrigin = site.map { fields[$0].equals("same-origin") || fields[$0].equals("none") }
    guard let named = fields.first(.origin) else {
      // A browser sends one of the two headers, so this is a program that somebody has given their cookie.
      if isSameOrigin == false { throw .crossOrigin }
      return
    }
    let own = originText
    // A page whose referrer policy hides it sends its own forms with `Origin: null`.
    let isHidden = fields[named].equals("null") && isSameOrigin == true
    guard fields[named].equals(own.span) || isHidden || isListed(fields[named]) else { throw .crossOrigin }
  }

  /// Returns the answer to a CORS preflight from a listed origin, or nil for any other request. A preflight has no
  /// cookie, so it can't be forwarded. The server still decides who may read the response to the request itself.
  func answer(toPreflight request: borrowing RequestHead) -> ResponseHead? {
    let fields = request.fields
    guard let named = fields.first(.origin), isListed(fields[named]),
      let method = fields.first(named: "access-control-request-method")
    else { return nil }
    var head = ResponseHead(status: 200)
    head.fields.append("Access-Control-Allow-Origin", String(fields[named]))
    head.fields.append("Access-Control-Allow-Credentials", "true")
    head.fields.append("Access-Control-Allow-Methods", String(fields[method]))
    if let names = fields.first(named: "access-control-request-headers") {
      head.fields.append("Access-Control-Allow-Headers", String(fields[names]))
    }
    return head
  }

  private func isListed(_ text: Bytes) -> Bool {
    guard text.starts(with: "https://"),
      let server = Endpoint(text.extracting(droppingFirst: "https://".count), defaultPort: Scheme.https.defaultPort)
    else { return false }
    return publication.origins.contains(Origin(scheme: .https, server: server))
  }
}

extension Termination {
  static var crossOrigin: Termination {
    Termination(.notAllowed, cause: "it comes from a page of another origin, which publish.origins does not list")
  }
}
