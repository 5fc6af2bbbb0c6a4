import SallyportCrypto
package import SallyportTransport
package import SallyportWire

extension HTML {
  /// The headers of every page, beside the one that keeps it out of caches.
  fileprivate static let pageHeaders: [(name: StaticString, value: String)] = [
    ("Content-Security-Policy", contentSecurityPolicy),
    ("X-Frame-Options", "DENY"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Cross-Origin-Opener-Policy", "same-origin"),
    // Under `no-referrer`, a browser would send `Origin: null` with the page's own forms.
    ("Referrer-Policy", "same-origin"),
  ]

  /// Admits the one style sheet by its digest, and no script. The empty icon is the only image.
  private static let contentSecurityPolicy = [
    "default-src 'none'", "style-src 'sha256-\(styleSheetDigest)'",
    "img-src data:", "base-uri 'none'", "form-action 'self'", "frame-ancestors 'none'",
  ].joined(separator: "; ")

  private static var styleSheetDigest: String {
    let bytes = HTML.styleSheet.bytes
    return Base64.encode(Digest(of: bytes.span).bytes)
  }
}

extension IncomingStream {
  /// Responds with a whole document, in which `page` follows a heading with the title. It loads nothing else.
  package func sendResponse(_ head: consuming ResponseHead, to method: Method?, page: HTML, title: String) {
    // Without an icon, a browser would ask for /favicon.ico, which the proxy would record as a bad request.
    let document: HTML = """
      <!doctype html>
      <html lang="en">
      <meta charset="utf-8">
      <meta name="viewport" content="width=device-width, initial-scale=1">
      <meta name="robots" content="noindex">
      <title>\(title) · Sallyport</title>
      <link rel="icon" href="data:,">
      <style>\(HTML.styleSheet)</style>
      <header><svg viewBox="0 0 16 16" aria-hidden="true">\
      <path d="M1 1h3v2h2.5V1h3v2H12V1h3v14h-4V9.5a3 3 0 0 0-6 0V15H1z"/></svg>Sallyport</header>
      <main>
      <h1>\(title)</h1>
      \(page)
      </main>
      </html>

      """
    for header in HTML.pageHeaders { head.fields.append(header.name, header.value) }
    let body = document.bytes
    sendResponse(head, to: method, type: "text/html; charset=utf-8", body: body.span)
  }
}
