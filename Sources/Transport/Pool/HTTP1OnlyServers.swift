package import SallyportWire

/// The servers that have lately answered HTTP/2 with HTTP_1_1_REQUIRED, and so are not offered it for a while.
package struct HTTP1OnlyServers: Sendable {
  private static let duration: Interval = .seconds(600)
  /// Under a wildcard rule, clients choose the names.
  private static let sizeLimit = 4096

  private var expiries: [Endpoint: Instant] = [:]

  package init() {}

  /// Until when the server is spoken to in HTTP/1.1. Nil if it is not.
  package func expiry(of server: Endpoint) -> Instant? {
    guard !expiries.isEmpty, let expiry = expiries[server], .now < expiry else { return nil }
    return expiry
  }

  package mutating func insert(_ server: Endpoint) {
    if expiries.count >= Self.sizeLimit { expiries = [:] }
    expiries[server] = .now + Self.duration
  }
}
