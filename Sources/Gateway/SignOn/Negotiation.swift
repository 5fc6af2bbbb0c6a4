import SallyportConfiguration
import SallyportCrypto
import SallyportKerberos
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// One attempt's wait for its `Authorization: Negotiate`: first for the ticket, then for a token of its own.
final class Negotiation: AlarmOwner {
  private let loop: EventLoop
  private let tickets: TicketCache
  private let key: TicketCache.Key
  private var alarm: Alarm = Alarm()
  /// Nil once it has been called, or has lost interest.
  private var completion: ((Result<String, Ending>) -> Void)?

  init(for permit: borrowing Permit, on worker: Worker) throws(Ending) {
    guard let tickets = worker.deployment.tickets else {
      throw Ending(.signOnFailed, cause: "there is no kerberos section")
    }
    let gateway = tickets.settings.principal
    guard let user = tickets.settings.users.principal(of: permit.identity.user) else {
      throw Ending(.kerberosRefused, cause: "the user's name maps to no principal")
    }
    // Active Directory ignores letter case.
    guard user.description.lowercased() != gateway.description.lowercased() else {
      throw Ending(.kerberosRefused, cause: "the user's name maps to the gateway's own principal")
    }
    let name = permit.rule.servicePrincipal ?? "HTTP/\(permit.destination.origin.server.host)"
    guard let service = Principal(name, defaultRealm: gateway.realm) else {
      throw Ending(.signOnFailed, cause: "\(name) is no principal")
    }
    (loop, self.tickets, key) = (worker.loop, tickets, TicketCache.Key(user: user, service: service))
  }

  /// A failure may be reported before this returns.
  func start(completion: @escaping (Result<String, Ending>) -> Void) {
    self.completion = completion
    alarm.set(after: tickets.settings.timeout, for: self, on: loop)
    if let known = tickets.answer(for: key, waiter: ObjectIdentifier(self), reply: loop.handOver(received)) {
      received(known)
    }
  }

  func cancel() {
    guard completion.take() != nil else { return }
    alarm.cancel(on: loop)
    tickets.withdraw(ObjectIdentifier(self), from: key)
  }

  func alarmRang() {
    finish(.failure(Ending(.kerberosUnavailable, cause: "it took longer than kerberos.timeout")))
  }

  /// The server's last word in the exchange answers a token that the device never sent.
  func conclude(with head: inout ResponseHead) {
    if head.status == 401 { tickets.renewEarly(key) } else { head.fields.remove(.wwwAuthenticate) }
  }

  private func received(_ answer: TicketCache.Answer) {
    guard completion != nil else { return }
    let ticket: Ticket
    do { ticket = try answer.get() } catch { return finish(.failure(Ending(error))) }
    let reply = loop.handOver(finish)
    let isTaken = tickets.delegation.tokenThreads.submit {
      do throws(KerberosError) {
        reply(.success("Negotiate \(Base64.encode(try ticket.newToken()))"))
      } catch {
        reply(.failure(Ending(error)))
      }
    }
    if !isTaken { finish(.failure(Ending(.signOnFailed, cause: "too many requests wait for a token"))) }
  }

  private func finish(_ result: Result<String, Ending>) {
    let completion = completion
    cancel()
    completion?(result)
  }
}

extension Ending {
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
