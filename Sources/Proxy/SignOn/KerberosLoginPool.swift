import SallyportConfiguration
import SallyportKerberos
import SallyportTransport
import SallyportWire

/// The gateway's own logins. Each serves one thread at a time, so there are at most as many as threads.
final class KerberosLoginPool: Sendable {
  private let settings: Configuration.Kerberos
  private let idle: Locked<[(login: Login, staleAt: Instant)]> = Locked([])

  /// Nil until the KDC has been asked.
  private let isActiveDirectory: Locked<Bool?> = Locked(nil)

  init(under settings: Configuration.Kerberos) {
    self.settings = settings
  }

  /// This blocks.
  func ticket(of user: UserMapping.User, for service: Principal) throws(KerberosError) -> Ticket {
    let (login, staleAt) = try takeLogin()
    do {
      let ticket = try login.ticket(of: principal(of: user, askingWith: login), for: service)
      idle.withLock { $0.append((login, staleAt)) }
      return ticket
    } catch {
      // The login itself may be what the KDC no longer takes, so only a KDC that said nothing leaves it in use.
      if error.kind == .unavailable { idle.withLock { $0.append((login, staleAt)) } }
      throw error
    }
  }

  /// A UPN that Active Directory doesn't know is never tried as an account's name, which may be somebody else's.
  private func principal(of user: UserMapping.User, askingWith login: Login) throws(KerberosError) -> Principal {
    guard user.upn != user.localPart, settings.users.form != .localPart else { return user.localPart }
    guard settings.users.form == .auto else { return user.upn }
    let hasUPNs = if let known = isActiveDirectory.withLock({ $0 }) { known } else { try login.isWithActiveDirectory() }
    isActiveDirectory.withLock { $0 = hasUPNs }
    return hasUPNs ? user.upn : user.localPart
  }

  /// Users' tickets end with the login, so only the first half of its life is used.
  private func takeLogin() throws(KerberosError) -> (login: Login, staleAt: Instant) {
    if let held = idle.withLock({ $0.popLast() }), .now < held.staleAt { return held }
    let login = try Login(as: settings.principal, keytab: settings.keytab)
    return (login, .now + .milliseconds(login.lifetime * 500))
  }
}
