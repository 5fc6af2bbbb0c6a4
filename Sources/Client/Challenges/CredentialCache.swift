import SallyportWire

/// The credentials with which a session has answered challenges, so that its user is asked only once.
@NetworkActor final class CredentialCache {
  private struct ProtectionSpace {
    let realm: String?
    /// The path beneath which requests are sent with the password at once (RFC 7617 §2.2).
    let folder: String
    let password: UserPassword
  }

  private static let spacesPerOrigin = 64

  nonisolated let tickets: KerberosTickets
  private var spaces: [Origin: [ProtectionSpace]] = [:]

  nonisolated init(through access: any GatewayAccess, kerberos: KerberosSettings) {
    tickets = KerberosTickets(through: access, settings: kerberos)
  }

  func password(for target: HTTPURL) -> UserPassword? {
    spaces[target.origin]?.filter { target.path.hasPrefix($0.folder) }.max { $0.folder.count < $1.folder.count }?
      .password
  }

  func password(forRealm realm: String?, at origin: Origin) -> UserPassword? {
    spaces[origin]?.last { $0.realm == realm }?.password
  }

  func remember(_ password: UserPassword, forRealm realm: String?, at target: HTTPURL) {
    let path = target.pathWithoutQuery
    let folder = String(path[...(path.lastIndex(of: "/") ?? path.startIndex)])
    let others = spaces[target.origin]?.filter { $0.folder != folder }.suffix(Self.spacesPerOrigin - 1) ?? []
    spaces[target.origin] = others + [ProtectionSpace(realm: realm, folder: folder, password: password)]
  }

  func forget(_ password: UserPassword, forRealm realm: String?, at origin: Origin) {
    spaces[origin]?.removeAll { $0.realm == realm && $0.password == password }
  }

  func removeAll() async throws {
    spaces = [:]
    try await tickets.removeAll()
  }
}

extension Session {
  /// Signs the user out: forgets this session's passwords, and the Kerberos tickets of all the device's sessions.
  /// - Throws: A `SecureStoreError` if the device's store is locked or can't be written.
  public func removeCredentials() async throws {
    try await credentials.removeAll()
  }
}
