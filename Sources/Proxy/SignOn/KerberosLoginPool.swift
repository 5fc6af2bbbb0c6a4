import SallyportConfiguration
import SallyportKerberos
import SallyportTransport
import SallyportWire

/// The gateway's own logins. Each serves one thread at a time, so there are at most as many as threads.
final class KerberosLoginPool: Sendable {
  private let settings: Configuration.Kerberos
  private let idle = Locked<[(login: ServiceLogin, staleAt: Instant)]>([])

  /// Whether the KDC is Active Directory, or nil until it has been asked.
  private let isActiveDirectory = Locked<Bool?>(nil)

  init(under settings: Configuration.Kerberos) {
    self.settings = settings
  }

  /// Gets a user's ticket for a service from the KDC. This blocks.
  func ticket(of user: UserMapping.User, for service: Principal) throws(KerberosError) -> DelegatedTicket {
    let (login, staleAt) = try takeLogin()
    do {
      let ticket = try login.ticket(of: principal(of: user, askingWith: login), for: service)
      idle.withLock { $0.append((login, staleAt)) }
      return ticket
    } catch {
      // The KDC may have rejected the login itself, so it is kept only if the KDC did not answer.
      if error.kind == .unavailable { idle.withLock { $0.append((login, staleAt)) } }
      throw error
    }
  }

  /// Chooses the principal for a user. A UPN that Active Directory doesn't know is never tried as an account's name,
  /// which may be somebody else's.
  private func principal(of user: UserMapping.User, askingWith login: ServiceLogin) throws(KerberosError) -> Principal {
    guard user.upn != user.localPart, settings.users.form != .localPart else { return user.localPart }
    guard settings.users.form == .auto else { return user.upn }
    let hasUPNs = if let known = isActiveDirectory.withLock({ $0 }) { known } else { try login.isActiveDirectory() }
    isActiveDirectory.withLock { $0 = hasUPNs }
    return hasUPNs ? user.upn : user.localPart
  }

  /// Takes an idle login, or makes one. Users' tickets end with the login, so only the first half of its life is used.
  private func takeLogin() throws(KerberosError) -> (login: ServiceLogin, staleAt: Instant) {
    if let pooled = idle.withLock({ $0.popLast() }), .now < pooled.staleAt { return pooled }
    let login = try ServiceLogin(as: settings.principal, keytab: settings.keytab)
    return (login, .now + .milliseconds(login.lifetime * 500))
  }
}
