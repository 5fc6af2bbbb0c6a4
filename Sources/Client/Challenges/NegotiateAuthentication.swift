import SallyportCrypto
import SallyportKerberos
import SallyportWire

/// Kerberos within one request: a stored ticket, then a new one from the stored login, then a password from the app.
@Network final class NegotiateAuthentication: Authentication {
  let method: Challenge.Method = .negotiate
  private(set) var obstacle: ClientError?

  private let fetch: Fetch
  private let origin: Origin
  private var hasSentTicket = false
  private var usedLogins: [StoredTicket] = []
  private var failures: [String] = []
  /// Whether the last token came of a password that the app gave.
  private var isFromPassword = false

  init(for target: Target, in fetch: Fetch) {
    origin = target.origin
    self.fetch = fetch
  }

  private var tickets: KerberosTickets { fetch.session.credentials.tickets }
  private var host: Host { origin.server.host }

  func opening() async -> String? {
    guard tickets.isTaken(by: origin), let ticket = await unsentTicket() else { return nil }
    return try? await authorization(with: ticket)
  }

  func answer(_ challenge: Challenge) async throws -> String? {
    do {
      if let ticket = await unsentTicket() { return try await authorization(with: ticket) }
      guard let ticket = try await tickets.inTurn(for: fetch.job, { try await nextTicket(for: challenge) }) else {
        return nil
      }
      return try await authorization(with: ticket)
    } catch let error as KerberosError {
      obstacle = ClientError(.kerberosFailed, error.description)
    } catch let error as ClientError where error.code == .kerberosFailed {
      obstacle = error
    }
    return nil
  }

  func conclude(isAccepted: Bool) {
    tickets.note(origin, takesTickets: isAccepted)
    if isFromPassword, !isAccepted { failures.append("\(origin) did not accept the ticket") }
    isFromPassword = false
  }

  private func nextTicket(for challenge: Challenge) async throws -> StoredTicket? {
    if let ticket = await unsentTicket() { return ticket }
    if let login = await tickets.login(), !usedLogins.contains(login) {
      do { return try await newTicket(with: login) } catch let error as KerberosError where error.callsForPassword {}
    }
    while let answer = try await fetch.askForPassword(challenge.repeated(after: failures)) {
      guard let user = fetch.configuration.kerberos.principal(of: answer.user) else {
        failures.append("the name must have the form user@REALM")
        continue
      }
      do {
        let ticket = try await newTicket(with: tickets.logIn(user, password: answer.password))
        isFromPassword = true
        return ticket
      } catch let error as KerberosError where error.callsForPassword {
        failures.append(error.description)
      }
    }
    return nil
  }

  private func unsentTicket() async -> StoredTicket? {
    // Only the first: tasks that a server turns down together would otherwise keep trying each other's.
    hasSentTicket ? nil : await tickets.ticket(for: host)
  }

  private func newTicket(with login: StoredTicket) async throws -> StoredTicket {
    usedLogins.append(login)
    return try await tickets.newTicket(for: host, with: login)
  }

  private func authorization(with stored: StoredTicket) async throws -> String {
    hasSentTicket = true
    let binding = fetch.session.router.channelBindings[origin]
    return "Negotiate " + Base64.encode(try await blocking { try stored.ticket.newToken(channelBinding: binding) })
  }
}

extension KerberosError {
  fileprivate var callsForPassword: Bool { kind == .refused && !isOfUnknownService }
}
