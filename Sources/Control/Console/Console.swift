import SallyportWire

/// `GET /` and `/console/FILE`: the files of the folder Web. They hold no data, so they need no token.
enum Console {
  private static let mediaTypes: [Substring: String] = [
    "css": "text/css", "html": "text/html", "js": "text/javascript", "svg": "image/svg+xml",
  ]

  private static let contentSecurityPolicy = [
    "default-src 'none'", "script-src 'self'", "style-src 'self'", "img-src 'self'", "connect-src 'self'",
    "base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].joined(separator: "; ")

  static func serve(_ request: LocalRequest, from _: any RunningGateway) throws(LocalRequestError) {
    let name = request.segments.last ?? "index.html"
    guard let text = files[name[...]], let type = name.split(separator: ".").last.flatMap({ mediaTypes[$0] }) else {
      throw LocalRequestError(404, "The console has no such file.")
    }
    request.respond(
      type: "\(type); charset=utf-8", body: text.utf8Span.span,
      headers: [("Content-Security-Policy", contentSecurityPolicy), ("Referrer-Policy", "no-referrer")])
  }
}
