import SallyportWire

/// What a session has answered challenges with, so that its user is asked once.
@Network final class Credentials {
  private struct Space {
    let realm: String?
    /// RFC 7617 §2.2: requests beneath this folder are sent with the password at once.
    let folder: String
    let password: Password
  }

  private static let spacesForOneOrigin = 64

  nonisolated let tickets: KerberosTickets
  private var spaces: [Origin: [Space]] = [:]

  nonisolated init(through access: any Access, kerberos: KerberosSettings) {
    tickets = KerberosTickets(through: access, settings: kerberos)
  }

  func password(for target: Target) -> Password? {
    spaces[target.origin]?.filter { target.path.hasPrefix($0.folder) }.max { $0.folder.count < $1.folder.count }?
      .password
  }

  func password(forRealm realm: String?, at origin: Origin) -> Password? {
    spaces[origin]?.last { $0.realm == realm }?.password
  }

  func remember(_ password: Password, forRealm realm: String?, at target: Target) {
    let path = target.pathWithoutQuery
    let folder = String(path[...(path.lastIndex(of: "/") ?? path.startIndex)])
    let others = spaces[target.origin]?.filter { $0.folder != folder }.suffix(Self.spacesForOneOrigin - 1) ?? []
    spaces[target.origin] = others + [Space(realm: realm, folder: folder, password: password)]
  }

  func forget(_ password: Password, forRealm realm: String?, at origin: Origin) {
    spaces[origin]?.removeAll { $0.realm == realm && $0.password == password }
  }

  func removeAll() async throws {
    spaces = [:]
    try await tickets.removeAll()
  }
}

extension Session {
  /// Signs the user out: forgets this session's passwords, and the Kerberos tickets of all the device's sessions.
  public func removeCredentials() async throws {
    try await credentials.removeAll()
  }
}
