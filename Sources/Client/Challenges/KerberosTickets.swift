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
  /// The KDCs that were listed at the login, if this is a login's ticket.
  var kdcs: [String: [String]]?

  var ticket: UserTicket { UserTicket(bytes: Array(bytes), expiry: expiry, clockOffset: clockOffset) }
}

/// The login of one user and the tickets that it has got, in the device's store or else in the session's memory. No
/// password is kept.
@NetworkActor final class KerberosTickets {
  private nonisolated static let loginName = "login"
  private nonisolated static let serverLimit = 256
  /// The seconds that a ticket must have left, so that it is still valid when the server sees it.
  private static let minimumLifetime = 2

  private let gatewayClient: GatewayClient
  private let settings: KerberosSettings
  private let logins: KeyValueStore<StoredTicket>
  private let services: KeyValueStore<StoredTicket>
  private let lockReleased = LoopCondition()
  private var isLocked = false
  /// The origins that have accepted a ticket, and are sent the next without a challenge.
  private var acceptingOrigins: Set<Origin> = []

  nonisolated init(through access: any GatewayAccess, settings: KerberosSettings) {
    gatewayClient = access.gatewayClient
    self.settings = settings
    logins = KeyValueStore("kerberos", in: access.store)
    services = KeyValueStore("tickets", in: access.store, limit: Self.serverLimit)
  }

  func areAccepted(by origin: Origin) -> Bool { acceptingOrigins.contains(origin) }

  func note(_ origin: Origin, acceptsTickets: Bool) {
    acceptingOrigins.remove(origin)
    guard acceptsTickets else { return }
    if acceptingOrigins.count >= Self.serverLimit { acceptingOrigins.removeFirst() }
    acceptingOrigins.insert(origin)
  }

  /// Runs `body` for one task at a time, so that only one asks for a password or a ticket and the others find the
  /// result.
  func withLock<Value>(for job: Job, _ body: @NetworkActor () async throws -> Value) async throws -> Value {
    try await job.untimed {
      try await lockReleased.wait { !isLocked }
      isLocked = true
    }
    defer {
      isLocked = false
      lockReleased.notify()
    }
    return try await body()
  }

  func login() async -> StoredTicket? { await usable(Self.loginName, on: logins) }
  func ticket(for host: Host) async -> StoredTicket? { await usable(Self.name(of: host), on: services) }

  /// Logs in, and replaces the earlier login and all its tickets.
  func logIn(_ user: Principal, password: String) async throws -> StoredTicket {
    let transport = KDCTransport(gatewayClient: gatewayClient, settings: await settings(completedBy: lastLogin()))
    var login = StoredTicket(
      try await transport.complete { try TicketRequest(loggingIn: user, password: password) }, of: "\(user)")
    login.kdcs = transport.settings.kdcs
    try? await removeAll()
    await keep(login, as: Self.loginName, on: logins)
    return login
  }

  func newTicket(for host: Host, with login: StoredTicket) async throws -> StoredTicket {
    guard let realm = Principal(login.user)?.realm,
      let server = Principal(components: ["HTTP", "\(host)"], realm: realm)
    else { throw KerberosError(.failed, "\(host) can have no name in Kerberos") }
    let transport = KDCTransport(gatewayClient: gatewayClient, settings: settings(completedBy: login))
    let ticket = StoredTicket(
      try await transport.complete { try TicketRequest(for: server, with: login.ticket) }, of: login.user)
    // The ticket is not kept if the user has signed out, or another has logged in, in the meantime.
    if await lastLogin() == login { await keep(ticket, as: Self.name(of: host), on: services) }
    return ticket
  }

  func removeAll() async throws {
    acceptingOrigins = []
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

  private func usable(_ name: String, on records: KeyValueStore<StoredTicket>) async -> StoredTicket? {
    guard let stored = try? await blocking({ try records.value(for: name) }),
      stored.expiry >= Instant.unixTime + Self.minimumLifetime
    else { return nil }
    return settings.user.map(settings.principal).map { $0?.description == stored.user } == false ? nil : stored
  }

  /// Saves a ticket. If the store is full, the ticket still serves its own request.
  private func keep(_ ticket: StoredTicket, as name: String, on records: KeyValueStore<StoredTicket>) async {
    try? await blocking { try records.update(name) { $0 = ticket } }
  }
}

extension StoredTicket {
  fileprivate init(_ ticket: UserTicket, of user: String) {
    self.init(user: user, bytes: Data(ticket.bytes), expiry: ticket.expiry, clockOffset: ticket.clockOffset)
  }
}
