import FoundationEssentials
import SallyportCrypto
import SallyportKerberos
import SallyportWire

/// A ticket as the store keeps it.
struct StoredTicket: Codable, Equatable, Sendable {
  let user: String
  let bytes: Data
  let expiry: Int
  let clockOffset: Int
  /// For the ticket of a login, the KDCs that were listed for it.
  var kdcs: [String: [String]]?

  var ticket: UserTicket { UserTicket(bytes: Array(bytes), expiry: expiry, clockOffset: clockOffset) }
}

/// The login of one user and the tickets that it has got, in the device's store or else in the session's memory. No
/// password is kept.
@Network final class KerberosTickets {
  private nonisolated static let loginName = "login"
  private nonisolated static let serverLimit = 256
  /// A ticket must still hold when the server sees it.
  private static let leastLife = 2

  private let uplink: Uplink
  private let settings: KerberosSettings
  private let logins: Shelf<StoredTicket>
  private let services: Shelf<StoredTicket>
  private let turns = Signal()
  private var isBusy = false
  /// Those that have taken a ticket, and get the next without having to ask.
  private var takers: Set<Origin> = []

  nonisolated init(through access: any Access, settings: KerberosSettings) {
    uplink = access.uplink
    self.settings = settings
    logins = Shelf("kerberos", in: access.store)
    services = Shelf("tickets", in: access.store, limit: Self.serverLimit)
  }

  func isTaken(by origin: Origin) -> Bool { takers.contains(origin) }

  func note(_ origin: Origin, takesTickets: Bool) {
    takers.remove(origin)
    guard takesTickets else { return }
    if takers.count >= Self.serverLimit { takers.removeFirst() }
    takers.insert(origin)
  }

  /// One task at a time asks for a password or a ticket, and the others then find what it has got.
  func inTurn<Value>(for job: Job, _ body: @Network () async throws -> Value) async throws -> Value {
    try await job.untimed {
      try await turns.wait { !isBusy }
      isBusy = true
    }
    defer {
      isBusy = false
      turns.notify()
    }
    return try await body()
  }

  func login() async -> StoredTicket? { await usable(Self.loginName, on: logins) }
  func ticket(for host: Host) async -> StoredTicket? { await usable(Self.name(of: host), on: services) }

  /// Takes the place of the earlier login and all its tickets.
  func logIn(_ user: Principal, password: String) async throws -> StoredTicket {
    let courier = KDCCourier(uplink: uplink, settings: await settings(completedBy: lastLogin()))
    var login = StoredTicket(
      try await courier.complete { try TicketRequest(loggingIn: user, password: password) }, of: "\(user)")
    login.kdcs = courier.settings.kdcs
    try? await removeAll()
    await keep(login, as: Self.loginName, on: logins)
    return login
  }

  func newTicket(for host: Host, with login: StoredTicket) async throws -> StoredTicket {
    guard let realm = Principal(login.user)?.realm,
      let server = Principal(components: ["HTTP", "\(host)"], realm: realm)
    else { throw KerberosError(.failed, "\(host) can have no name in Kerberos") }
    let courier = KDCCourier(uplink: uplink, settings: settings(completedBy: login))
    let ticket = StoredTicket(
      try await courier.complete { try TicketRequest(for: server, with: login.ticket) }, of: login.user)
    // Unless the user has signed out, or another has logged in, meanwhile.
    if await lastLogin() == login { await keep(ticket, as: Self.name(of: host), on: services) }
    return ticket
  }

  func removeAll() async throws {
    takers = []
    try await blocking { [logins, services] in
      try logins.removeAll()
      try services.removeAll()
    }
  }

  private static func name(of host: Host) -> String { Digest(of: Array("\(host)".utf8).span).hex }

  private func settings(completedBy login: StoredTicket?) -> KerberosSettings {
    var settings = settings
    let listed = Set(settings.kdcs.keys.map { $0.uppercased() })
    for (realm, kdcs) in login?.kdcs ?? [:] where !listed.contains(realm.uppercased()) { settings.kdcs[realm] = kdcs }
    return settings
  }

  private func lastLogin() async -> StoredTicket? {
    try? await blocking { [logins] in try logins.value(for: Self.loginName) }
  }

  private func usable(_ name: String, on shelf: Shelf<StoredTicket>) async -> StoredTicket? {
    guard let stored = try? await blocking({ try shelf.value(for: name) }),
      stored.expiry >= Instant.unixTime + Self.leastLife
    else { return nil }
    return settings.user.map(settings.principal).map { $0?.description == stored.user } == false ? nil : stored
  }

  /// One that a full store can't take still serves its own request.
  private func keep(_ ticket: StoredTicket, as name: String, on shelf: Shelf<StoredTicket>) async {
    try? await blocking { try shelf.update(name) { $0 = ticket } }
  }
}

extension StoredTicket {
  fileprivate init(_ ticket: UserTicket, of user: String) {
    self.init(user: user, bytes: Data(ticket.bytes), expiry: ticket.expiry, clockOffset: ticket.clockOffset)
  }
}
