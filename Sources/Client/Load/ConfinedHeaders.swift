import SallyportWire

/// Adds the headers that are confined to an origin, the session's and the request's, to each request of one task.
///
/// They are added to a copy just before it is sent. The request from which a redirect is made never holds them, so
/// neither a server nor a redirect handler can take them to another origin.
struct ConfinedHeaders {
  private let original: Request
  private var hasSentFirstRequest = false
  /// The origin of the task's first request, after any HSTS upgrade.
  private var firstOrigin: Origin?

  init(of original: Request) {
    self.original = original
  }

  /// Returns the request with the headers for `origin`, which is nil for a URL of the app's own scheme.
  mutating func adding(to request: Request, for origin: Origin?, in session: Session) -> Request {
    if !hasSentFirstRequest { firstOrigin = origin }
    hasSentFirstRequest = true
    guard let origin else { return request }
    var sent = request
    if let headers = session.configuration.headersByOrigin[origin] {
      let defaults = [session.configuration.additionalHeaders, original.defaultHeaders]
      sent.headers.replace(with: headers.filter { !isOwn($0.name, in: request, defaults: defaults) })
    }
    if !original.originHeaders.isEmpty, origin == firstOrigin {
      sent.headers.replace(with: Array(original.originHeaders))
    }
    return sent
  }

  /// Whether the app or its redirect handler has set that header on the request, as opposed to its being a default.
  private func isOwn(_ name: String, in request: Request, defaults: [HeaderFields]) -> Bool {
    guard let value = request.headers[name] else { return false }
    return original.headers[name] != nil || !defaults.contains { $0[name] == value }
  }
}

extension HeaderFields {
  /// Adds the fields, in place of any that have their names.
  fileprivate mutating func replace(with fields: [Field]) {
    var merged = HeaderFields(fields)
    merged.complete(with: self)
    self = merged
  }
}
