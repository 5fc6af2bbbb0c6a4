import SallyportKerberos
import SallyportWire

/// The settings for Kerberos: whose tickets a session uses, and where it gets them.
public struct KerberosSettings: Sendable {
  /// The KDCs of each realm, as `host` or `host:port`, to be tried in turn through the gateway. A realm that isn't
  /// listed has those that were listed at the login, or else its own name in lower case.
  public var kdcs: [String: [String]] = [:]
  /// The user, as `user@REALM`. Stored tickets of anybody else are ignored. Nil takes those of whoever logged in last.
  public var user: String?

  /// Makes settings that list no KDC and name no user.
  public init() {}

  /// Parses a user's name. People type a realm as they do a domain, so it is put in capitals. One in mixed case that
  /// `kdcs` lists stays.
  func principal(of user: String) -> Principal? {
    let parts = user.trimmingBlanks.split(separator: "@", omittingEmptySubsequences: false).map(String.init)
    guard parts.count == 2 else { return nil }
    let keepsCase = kdcs[parts[1]] != nil && parts[1] != parts[1].lowercased()
    return Principal("\(parts[0])@\(keepsCase ? parts[1] : parts[1].uppercased())")
  }

  func servers(of realm: String) throws(ClientError) -> [Endpoint] {
    let listed = kdcs[realm] ?? kdcs.first { $0.key.uppercased() == realm }?.value ?? []
    return try (listed.isEmpty ? [realm.lowercased()] : listed).map { text throws(ClientError) in
      guard let server = Endpoint(text, defaultPort: 88) else {
        throw ClientError(.kerberosFailed, "\(text.debugDescription) is no host, so name a KDC of \(realm)")
      }
      return server
    }
  }
}
