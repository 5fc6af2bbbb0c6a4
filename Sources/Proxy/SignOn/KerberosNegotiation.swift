import SallyportConfiguration
import SallyportCrypto
import SallyportKerberos
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Gets the `Authorization: Negotiate` for one attempt at a request.
///
/// It has two steps: the ticket before connecting, and the token afterwards, since that is bound to the certificate
/// which the server has shown.
final class KerberosNegotiation: TimerDelegate {
  private let loop: EventLoop
  private let tickets: TicketCache
  private let key: TicketCache.Key
  private var timer = Timer()
  private var ticket: DelegatedTicket?
  /// The completion of the step that is running, or nil once that has ended or been cancelled.
  private var completion: ((Termination?) -> Void)?
  /// The value for `Authorization`, once `makeToken` has succeeded.
  private(set) var authorization: String?

  init(for permit: borrowing Permit, tickets: TicketCache?, on loop: EventLoop) throws(Termination) {
    guard let tickets else {
      throw Termination(.signOnFailed, cause: "there is no kerberos section")
    }
    let gateway = tickets.settings.principal
    guard let user = tickets.settings.users.user(named: permit.identity.user) else {
      throw Termination(.kerberosRefused, cause: "the user's name maps to no principal")
    }
    // Active Directory ignores letter case.
    guard user.localPart.description.lowercased() != gateway.description.lowercased() else {
      throw Termination(.kerberosRefused, cause: "the user's name maps to the gateway's own principal")
    }
    let name = permit.rule.servicePrincipal ?? "HTTP/\(permit.origin.server.host)"
    guard let service = Principal(name, defaultRealm: gateway.realm) else {
      throw Termination(.signOnFailed, cause: "\(name) is no principal")
    }
    self.loop = loop
    self.tickets = tickets
    key = TicketCache.Key(user: user, service: service)
  }

  /// Gets the ticket. `completion` is passed nil for success, and may be called before this returns.
  func fetchTicket(completion: @escaping (Termination?) -> Void) {
    self.completion = completion
    timer.set(after: tickets.settings.timeout, for: self, on: loop)
    let reply = loop.threadSafeCallback(received(ticket:))
    if let cached = tickets.answer(for: key, waiter: ObjectIdentifier(self), reply: reply) { received(ticket: cached) }
  }

  /// Makes the token, after `fetchTicket`. A failure may be reported before this returns.
  func makeToken(channelBinding: [UInt8]?, completion: @escaping (Termination?) -> Void) {
    guard let ticket else { return completion(Termination(.signOnFailed, cause: "there is no ticket")) }
    self.completion = completion
    timer.set(after: tickets.settings.timeout, for: self, on: loop)
    let reply = loop.threadSafeCallback(received(token:))
    let isTaken = tickets.delegation.tokenThreads.submit(for: key.userName) {
      reply(Result { () throws(KerberosError) in try ticket.newToken(channelBinding: channelBinding) })
    }
    if !isTaken { finish(Termination(.signOnFailed, cause: "too many requests wait for a token")) }
  }

  func cancel() {
    guard completion.take() != nil else { return }
    timer.cancel(on: loop)
    tickets.withdraw(ObjectIdentifier(self), from: key)
  }

  func timerFired() {
    finish(Termination(.kerberosUnavailable, cause: "it took longer than kerberos.timeout"))
  }

  /// Handles the server's response. A 401 renews the ticket early. Any other response loses its `WWW-Authenticate`,
  /// which answers a token that the device never sent.
  func handleResponse(_ head: inout ResponseHead) {
    if head.status == 401 { tickets.renewEarly(key) } else { head.fields.remove(.wwwAuthenticate) }
  }

  private func received(ticket answer: TicketCache.Answer) {
    do { ticket = try answer.get() } catch { return finish(Termination(error)) }
    finish(nil)
  }

  private func received(token answer: Result<[UInt8], KerberosError>) {
    do { authorization = "Negotiate \(Base64.encode(try answer.get()))" } catch { return finish(Termination(error)) }
    finish(nil)
  }

  private func finish(_ failure: Termination?) {
    let completion = completion
    cancel()
    completion?(failure)
  }
}

extension Termination {
  fileprivate init(_ error: KerberosError) {
    let outcome: Outcome =
      switch error.kind {
      case .refused: .kerberosRefused
      case .unavailable: .kerberosUnavailable
      case .failed: .signOnFailed
      }
    self.init(outcome, cause: error.description)
  }
}
