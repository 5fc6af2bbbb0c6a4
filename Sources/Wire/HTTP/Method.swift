/// A request method.
package enum Method: Sendable {
  case get, head, post, put, patch, delete, options, connect, trace
  /// Any other method. `RequestHead.methodName` has its name.
  case other

  package init(_ name: Bytes) {
    self =
      switch name.count {
      case 3 where name.equals("GET"): .get
      case 3 where name.equals("PUT"): .put
      case 4 where name.equals("POST"): .post
      case 4 where name.equals("HEAD"): .head
      case 5 where name.equals("PATCH"): .patch
      // In any letter case, since a lenient server would take `trace` for the method that the gateway refuses.
      case 5 where name.equals(ignoringCase: "trace"): .trace
      case 6 where name.equals("DELETE"): .delete
      case 7 where name.equals("OPTIONS"): .options
      case 7 where name.equals(ignoringCase: "connect"): .connect
      default: .other
      }
  }

  package var name: StaticString? {
    switch self {
    case .get: "GET"
    case .head: "HEAD"
    case .post: "POST"
    case .put: "PUT"
    case .patch: "PATCH"
    case .delete: "DELETE"
    case .options: "OPTIONS"
    case .connect: "CONNECT"
    case .trace: "TRACE"
    case .other: nil
    }
  }

}

extension RequestHead {
  /// The idempotent methods of IANA's registry that `Method` has no case for. Most are WebDAV's.
  private static let otherIdempotentMethods: Set<String> = [
    "ACL", "BASELINE-CONTROL", "BIND", "CHECKIN", "CHECKOUT", "COPY", "LABEL", "LINK", "MERGE", "MKACTIVITY",
    "MKCALENDAR", "MKCOL", "MKREDIRECTREF", "MKWORKSPACE", "MOVE", "ORDERPATCH", "PRI", "PROPFIND", "PROPPATCH",
    "QUERY", "REBIND", "REPORT", "SEARCH", "UNBIND", "UNCHECKOUT", "UNLINK", "UNLOCK", "UPDATE", "UPDATEREDIRECTREF",
    "VERSION-CONTROL",
  ]

  /// Whether sending it twice does no more than sending it once (RFC 9110 §9.2.2).
  package var isIdempotent: Bool {
    switch method {
    case .get, .head, .put, .delete, .options, .trace: true
    case .post, .patch, .connect: false
    case .other: Self.otherIdempotentMethods.contains(String(methodName))
    }
  }
}
