import SallyportProxy
import SallyportTransport
import SallyportWire

/// What the endpoints for browsers need of a request.
extension LocalRequest {
  /// Responds with a whole document, in which `page` follows a heading with the title.
  func respond(page: HTML, title: String, status: Int = 200, headers: [(name: StaticString, value: String)] = []) {
    var head = ResponseHead(status: status)
    for header in [("Cache-Control", "no-store")] + headers { head.fields.append(header.name, header.value) }
    stream.sendResponse(head, to: method, page: page, title: title)
  }

  /// The request's cookies, each as `name=value`. HTTP/2 may spread them over several headers.
  var cookiePairs: [Substring] {
    let headers = fields.all.filter { fields[$0.name].equals(ignoringCase: "cookie") }.map { String(fields[$0.value]) }
    return headers.flatMap { $0.split(separator: ";") }.map { $0.drop(while: \.isWhitespace) }
  }

  /// Returns the value of a cookie. One that was sent twice counts as absent, since either may be somebody else's.
  func cookie(_ name: String) -> String? {
    let values = cookiePairs.filter { $0.hasPrefix(name + "=") }.map { String($0.dropFirst(name.count + 1)) }
    return values.count == 1 ? values.first : nil
  }

  /// Reads the body as a form, and passes on the first value of each field.
  func readForm(then proceed: @escaping ([String: String]) throws(LocalRequestError) -> Void) {
    readBytes(upTo: 8 << 10) { bytes in
      catchingErrors { () throws(LocalRequestError) in
        try proceed(Dictionary(Self.formFields(in: bytes[...]).map { ($0.name, $0.value) }) { first, _ in first })
      }
    }
  }

  /// Sends the browser on with a GET. The address must be of the gateway's own making.
  func redirect(to address: String, headers: [(name: StaticString, value: String)] = []) {
    respond(
      status: 303, type: "text/plain", body: Bytes(),
      headers: [("Location", address), ("Referrer-Policy", "no-referrer")] + headers)
  }
}
