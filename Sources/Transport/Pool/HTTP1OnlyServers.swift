package import SallyportWire

/// The servers that have recently answered HTTP/2 with HTTP_1_1_REQUIRED, and so are not offered it for a while.
package struct HTTP1OnlyServers: Sendable {
  private static let duration: Interval = .seconds(600)
  /// The most servers to remember. Under a wildcard rule, clients choose the names.
  private static let sizeLimit = 4096

  private var expiries: [Endpoint: Instant] = [:]

  package init() {}

  /// Returns until when the server gets only HTTP/1.1, or nil if it may be offered HTTP/2.
  package func expiry(of server: Endpoint) -> Instant? {
    guard !expiries.isEmpty, let expiry = expiries[server], .now < expiry else { return nil }
    return expiry
  }

  package mutating func insert(_ server: Endpoint) {
    if expiries.count >= Self.sizeLimit { expiries = [:] }
    expiries[server] = .now + Self.duration
  }
}
