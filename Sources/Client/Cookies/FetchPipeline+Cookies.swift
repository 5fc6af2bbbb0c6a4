import SallyportWire

extension FetchPipeline {
  /// Adds the stored cookies to a request. As with URLSession, none is added if the app has set a `Cookie` header.
  func addingCookies(to request: Request, for target: HTTPURL) async throws -> Request {
    guard request.handlesCookies, let cookies = session.cookies, !request.headers.contains("Cookie"),
      let header = try await cookies.header(for: target)
    else { return request }
    var request = request
    request.headers[exactly: "Cookie"] = header
    return request
  }

  /// Stores what a response asks the client to remember. What belongs on the disk is there when this returns.
  func keepCookiesAndHSTS(of response: Response, to request: Request, at target: HTTPURL) async {
    let lines = response.headers.exactValues(for: "Set-Cookie")
    let isOutdated = cookieRemovalsAtStart != nil && cookieRemovalsAtStart != session.cookies?.removalCount
    if request.handlesCookies, !lines.isEmpty, !isOutdated { await session.cookies?.accept(lines, from: target) }
    if target.origin.scheme == .https, let policy = response.headers.values(for: "Strict-Transport-Security").first {
      await session.hsts.update(with: policy, from: target.host)
    }
  }
}
