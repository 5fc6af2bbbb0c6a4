import SallyportConfiguration
import SallyportKerberos
import SallyportTransport
import SallyportWire

/// The gateway's own logins. Each serves one thread at a time, so there are at most as many as threads.
final class Logins: Sendable {
  private let settings: Configuration.Kerberos
  private let idle: Locked<[(login: Login, staleAt: Instant)]> = Locked([])

  init(under settings: Configuration.Kerberos) {
    self.settings = settings
  }

  /// This blocks.
  func ticket(of user: Principal, for service: Principal) throws(KerberosError) -> Ticket {
    let (login, staleAt) = try takeLogin()
    do {
      let ticket = try login.ticket(of: user, for: service)
      idle.withLock { $0.append((login, staleAt)) }
      return ticket
    } catch {
      // The login itself may be what the KDC no longer takes, so only a KDC that said nothing leaves it in use.
      if error.kind == .unavailable { idle.withLock { $0.append((login, staleAt)) } }
      throw error
    }
  }

  /// Users' tickets end with the login, so only the first half of its life is used.
  private func takeLogin() throws(KerberosError) -> (login: Login, staleAt: Instant) {
    if let held = idle.withLock({ $0.popLast() }), .now < held.staleAt { return held }
    let login = try Login(as: settings.principal, keytab: settings.keytab)
    return (login, .now + .milliseconds(login.lifetime * 500))
  }
}
