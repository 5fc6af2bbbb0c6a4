/// A response's head, the same for every version of HTTP. Framing and connection headers are properties, and are not in
/// `fields`.
package struct ResponseHead: Sendable {
  package var status: Int
  package var fields: Fields
  /// The range of the reason phrase in `fields`.
  package var reasonRange: Range<Int> = 0..<0
  /// The declared length of the body. A response to HEAD and a 304 may have one without a body.
  package var contentLength: Int?
  /// Whether anything may come between this head and the end of the message.
  package var hasBody = false
  /// The protocol that a 101 response switches to.
  package var upgrade: String?
  /// Whether it arrived as HTTP/1.0, which `Via` must say.
  package var isHTTP10 = false

  package init(status: Int, fields: consuming Fields = Fields()) {
    self.status = status
    self.fields = fields
  }

  package init(status: Int, reason: String) {
    self.init(status: status)
    reasonRange = fields.store(reason.utf8Span.span)
  }

  package var reason: Bytes {
    @_lifetime(borrow self) borrowing get { fields[reasonRange] }
  }

  /// Whether another head follows this one.
  package var isInterim: Bool { status < 200 && status != 101 }
  package var isSuccess: Bool { (200..<300).contains(status) }

  /// Whether both directions carry plain bytes after this answer to `method`.
  package func opensTunnel(for method: Method) -> Bool {
    status == 101 || (method == .connect && isSuccess)
  }

  /// Whether this answer to `method` has no body, whatever its headers say (RFC 9112 §6.3).
  package func forbidsBody(for method: Method) -> Bool {
    isInterim || status == 204 || status == 304 || (method == .head && status != 101)
  }
}

extension ResponseHead {
  /// Returns the reason phrase that RFC 9110 gives a status. HTTP/2 carries none, and some old clients fail on an empty
  /// one.
  package static func standardReason(for status: Int) -> StaticString {
    switch status {
    case 100: "Continue"
    case 101: "Switching Protocols"
    case 103: "Early Hints"
    case 200: "OK"
    case 201: "Created"
    case 202: "Accepted"
    case 204: "No Content"
    case 206: "Partial Content"
    case 207: "Multi-Status"
    case 301: "Moved Permanently"
    case 302: "Found"
    case 303: "See Other"
    case 304: "Not Modified"
    case 307: "Temporary Redirect"
    case 308: "Permanent Redirect"
    case 400: "Bad Request"
    case 401: "Unauthorized"
    case 403: "Forbidden"
    case 404: "Not Found"
    case 405: "Method Not Allowed"
    case 407: "Proxy Authentication Required"
    case 408: "Request Timeout"
    case 409: "Conflict"
    case 410: "Gone"
    case 412: "Precondition Failed"
    case 413: "Content Too Large"
    case 421: "Misdirected Request"
    case 429: "Too Many Requests"
    case 431: "Request Header Fields Too Large"
    case 500: "Internal Server Error"
    case 501: "Not Implemented"
    case 502: "Bad Gateway"
    case 503: "Service Unavailable"
    case 504: "Gateway Timeout"
    case ..<200: "Information"
    case ..<300: "OK"
    case ..<400: "Redirection"
    case ..<500: "Client Error"
    default: "Server Error"
    }
  }
}
