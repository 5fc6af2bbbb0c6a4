/// A response's head, the same for every version of HTTP. Framing and connection fields are properties, not fields.
package struct ResponseHead: Sendable {
  package var status: Int
  package var fields: Fields
  package var reasonRange: Range<Int> = 0..<0
  /// Also given without a body, in answer to HEAD and with 304.
  package var contentLength: Int?
  /// Whether anything may come between this head and the end of the message.
  package var hasBody = false
  /// With 101, the protocol that follows.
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

  /// Whether this answer to `method` has no body, whatever its fields say (RFC 9112 §6.3).
  package func forbidsBody(for method: Method) -> Bool {
    isInterim || status == 204 || status == 304 || (method == .head && status != 101)
  }
}
