import SallyportCrypto
import SallyportKerberos
import SallyportWire

/// Kerberos authentication within one request. It tries a stored ticket, then a new one from the stored login, then a
/// password from the app.
@NetworkActor final class NegotiateAuthentication: AuthenticationScheme {
  let method: Challenge.Method = .negotiate
  private(set) var failure: ClientError?

  private let pipeline: FetchPipeline
  private let origin: Origin
  private var hasSentTicket = false
  private var usedLogins: [StoredTicket] = []
  private var failures: [String] = []
  /// Whether the last token came from a password that the app gave.
  private var isFromPassword = false

  init(for target: HTTPURL, in pipeline: FetchPipeline) {
    origin = target.origin
    self.pipeline = pipeline
  }

  private var tickets: KerberosTickets { pipeline.session.credentials.tickets }
  private var host: Host { origin.server.host }

  func preemptiveAuthorization() async -> String? {
    guard tickets.areAccepted(by: origin), let ticket = await unsentTicket() else { return nil }
    return try? await authorization(with: ticket)
  }

  func answer(_ challenge: Challenge) async throws -> String? {
    do {
      if let ticket = await unsentTicket() { return try await authorization(with: ticket) }
      guard let ticket = try await tickets.withLock(for: pipeline.job, { try await nextTicket(for: challenge) }) else {
        return nil
      }
      return try await authorization(with: ticket)
    } catch let error as KerberosError {
      failure = ClientError(.kerberosFailed, error.description)
    } catch let error as ClientError where error.code == .kerberosFailed {
      failure = error
    }
    return nil
  }

  func finish(isAccepted: Bool) {
    tickets.note(origin, acceptsTickets: isAccepted)
    if isFromPassword, !isAccepted { failures.append("\(origin) did not accept the ticket") }
    isFromPassword = false
  }

  private func nextTicket(for challenge: Challenge) async throws -> StoredTicket? {
    if let ticket = await unsentTicket() { return ticket }
    if let login = await tickets.login(), !usedLogins.contains(login) {
      do { return try await newTicket(with: login) } catch let error as KerberosError where error.needsPassword {}
    }
    while let answer = try await pipeline.askForPassword(challenge.repeated(after: failures)) {
      guard let user = pipeline.configuration.kerberos.principal(of: answer.user) else {
        failures.append("the name must have the form user@REALM")
        continue
      }
      do {
        let ticket = try await newTicket(with: tickets.logIn(user, password: answer.password))
        isFromPassword = true
        return ticket
      } catch let error as KerberosError where error.needsPassword {
        failures.append(error.description)
      }
    }
    return nil
  }

  private func unsentTicket() async -> StoredTicket? {
    // Only one stored ticket is sent: tasks that a server rejects together would otherwise keep trying each other's.
    hasSentTicket ? nil : await tickets.ticket(for: host)
  }

  private func newTicket(with login: StoredTicket) async throws -> StoredTicket {
    usedLogins.append(login)
    return try await tickets.newTicket(for: host, with: login)
  }

  private func authorization(with stored: StoredTicket) async throws -> String {
    hasSentTicket = true
    let binding = pipeline.session.router.channelBindings[origin]
    return "Negotiate " + Base64.encode(try await blocking { try stored.ticket.newToken(channelBinding: binding) })
  }
}

extension KerberosError {
  fileprivate var needsPassword: Bool { kind == .refused && !isUnknownService }
}
