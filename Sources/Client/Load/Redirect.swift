import FoundationEssentials

extension Request {
  /// Returns the request that a redirect asks for (RFC 9110 §15.4), or nil if the response is not a redirect.
  func following(_ response: Response) -> Request? {
    guard [301, 302, 303, 307, 308].contains(response.status),
      let location = response.headers.exactValues(for: "Location").first?.urlText,
      var parts = URL(string: location, relativeTo: url).flatMap({
        URLComponents(url: $0, resolvingAgainstBaseURL: true)
      })
    else { return nil }
    let isSameOrigin =
      parts.url.flatMap { try? HTTPURL($0).origin }.map { $0 == (try? HTTPURL(url).origin) } ?? false
    parts.percentEncodedFragment = parts.percentEncodedFragment ?? url.fragment(percentEncoded: true)
    if !isSameOrigin {
      parts.user = nil
      parts.password = nil
    }
    guard let destination = parts.url else { return nil }

    var next = self
    next.url = destination
    next.originHeaders = [:]
    if !isSameOrigin {
      for name in ["Authorization", "Cookie"] { next.headers[name] = nil }
    }
    if response.status == 303 ? method != "HEAD" : response.status <= 302 && method == "POST" {
      next.method = "GET"
      next.body = nil
      for name in ["Content-Type", "Content-Encoding", "Content-Language", "Content-Location", "Expect"] {
        next.headers[name] = nil
      }
    }
    return next
  }
}

extension URL {
  /// The URL with TLS (RFC 6797 §8.3): port 80 becomes 443, and any other stays.
  var secured: URL {
    guard var parts = URLComponents(url: self, resolvingAgainstBaseURL: true) else { return self }
    parts.scheme = parts.scheme?.lowercased() == "ws" ? "wss" : "https"
    if parts.port == 80 { parts.port = nil }
    return parts.url ?? self
  }
}
