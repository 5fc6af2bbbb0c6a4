import SallyportMetrics
package import SallyportPolicy
package import SallyportTransport
package import SallyportWire

/// The sign-in of visitors to published servers, as one worker sees it. The control plane implements it.
package protocol VisitorSignIn: AnyObject {
  /// Returns the headers of the redirect that begins a sign-in, or nil if none can begin now. The sign-in ends at the
  /// request's own path.
  ///
  /// - Parameters:
  ///   - request: The request that lacks a session.
  ///   - stream: Its stream, which stays the caller's.
  ///   - site: The published host, with the port that the visitor has used.
  ///   - session: The visitor's connection.
  func redirectToSignIn(
    for request: RequestHead, on stream: any IncomingStream, at site: Origin, from session: ClientSession
  ) -> [(name: StaticString, value: String)]?

  /// Takes over a request for `Visit.handOverPath`, and trades its code for a session.
  func serveHandOver(
    _ request: RequestHead, on stream: any IncomingStream, at site: Origin, from session: ClientSession)

  /// Reads which of the sessions exist, and calls `completion` on the worker's loop, with nil if the registry can't be
  /// read. The work counts against the address of the visitor who waits for it, if one does.
  func findSessions(_ digests: [Digest], for address: IPAddress?, completion: @escaping ([VisitorSession]?) -> Void)
}

/// The names that the gateway keeps for itself on a published host.
package enum Visit {
  /// Where a browser brings the code of its sign-in.
  package static var handOverPath: StaticString { "/.well-known/sallyport/visit" }
  /// The cookie with the session's secret. Its prefix makes a browser keep it for that one host.
  package static var cookieName: StaticString { "__Host-sallyport-visit" }
}

extension RequestHead {
  var isHandOver: Bool {
    let end = Visit.handOverPath.utf8CodeUnitCount
    return path.starts(with: Visit.handOverPath) && (path.count == end || path[end] == UInt8(ascii: "?"))
  }
}

extension Termination {
  static var handOverThroughProxy: Termination {
    Termination(.notAllowed, cause: "a visitor's sign-in ended through the proxy")
  }
}
