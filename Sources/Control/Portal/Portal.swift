import SallyportConfiguration
import SallyportProxy
import SallyportWire

/// The router for the pages at `/`, `/proxy.pac` and under `/portal/` on the devices' listener. Its requests leave no task record.
enum Portal {
  static let home = "/portal/"

  static func serve(_ request: LocalRequest, from connection: DeviceSession) {
    guard !SignInPages.serve(request, from: connection) else { return }
    let portal = PortalRequest(request, from: connection)
    portal.showingErrors { () throws(LocalRequestError) in try route(portal) }
  }

  private static func route(_ portal: PortalRequest) throws(LocalRequestError) {
    let segments = portal.request.segments
    let path = Array(segments.dropFirst())
    let method = portal.request.method
    let isRead = method == .get || method == .head
    if segments == ["proxy.pac"], portal.configuration.portal?.servesPAC == true {
      guard isRead else { throw .methodNotAllowed("GET, HEAD") }
      return try PACEndpoint.serve(portal.request, under: portal.configuration)
    }
    guard portal.configuration.portal != nil, segments.isEmpty || segments[0] == "portal" else { throw .noSuchPage }

    if path.isEmpty {
      guard isRead else { throw .methodNotAllowed("GET, HEAD") }
      HomePage.serve(portal)
    } else if path == ["devices"] {
      guard method == .post else { throw .methodNotAllowed("POST") }
      try portal.change(AddDevice(portal: portal).issueKey)
    } else if path.count == 3, path[0] == "devices", path[2] == "lost" {
      guard isRead || method == .post else { throw .methodNotAllowed("GET, HEAD, POST") }
      let lost = LostDevice(id: path[1], portal: portal)
      if isRead { portal.requireSession(lost.confirm) } else { try portal.change(lost.report) }
    } else if path.count == 3, path[0] == "devices", path[2] == "extend" {
      guard method == .post else { throw .methodNotAllowed("POST") }
      try portal.change(ExtendSignIn(id: path[1], portal: portal).extend)
    } else if path == ["profiles"] {
      guard method == .post else { throw .methodNotAllowed("POST") }
      try portal.change(AddDevice(portal: portal).issueProfileLink)
    } else if path.count == 2, path[0] == "profiles" {
      guard isRead || method == .post else { throw .methodNotAllowed("GET, HEAD, POST") }
      let link = ProfileLink(secret: SessionSecret(text: path[1]), portal: portal)
      if isRead { try link.offer() } else { try link.redeem() }
    } else if path == ["sign-out"] {
      guard method == .post else { throw .methodNotAllowed("POST") }
      try portal.change { session, _ in signOut(of: session, through: portal) }
    } else {
      throw .noSuchPage
    }
  }

  private static func signOut(of session: PortalSession, through portal: PortalRequest) {
    session.end(
      for: portal.request, in: portal.control,
      completion: portal.continuing { portal.request.redirect(to: home, headers: [PortalSession.expiredCookie]) })
  }
}

extension LocalRequestError {
  fileprivate static var noSuchPage: LocalRequestError { LocalRequestError(404, "There is no such page.") }

  fileprivate static func methodNotAllowed(_ allowed: String) -> LocalRequestError {
    LocalRequestError(405, "This address can't be opened in that way.", header: ("Allow", allowed))
  }
}
