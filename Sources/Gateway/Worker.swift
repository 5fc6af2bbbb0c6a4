import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// One loop and all that lives on it. Other threads reach it only through `loop.post`.
final class Worker: @unchecked Sendable {
  let loop: EventLoop
  let shared: SharedState
  let resolver: Resolver
  let pool: ConnectionPool
  let memberHealth: MemberHealth
  let recorder: Recorder
  let deferredJobs: DeferredJobs
  let assertions = AssertionCache()
  let servers = ServerHistories()
  var connections = SlotTable<DownstreamConnection>()
  var unauthenticated = UnauthenticatedConnections()
  var http1OnlyServers = HTTP1OnlyServers()
  @exclusivity(unchecked) var transactions = SlotTable<Transaction>()

  private(set) var snapshot: ConfigurationSnapshot
  // What a warm request needs of the snapshot, a step closer.
  @exclusivity(unchecked) private(set) var authenticator: Authenticator
  @exclusivity(unchecked) private(set) var timeouts: Timeouts
  @exclusivity(unchecked) private(set) var limits: Limits
  private(set) var logsQueries: Bool
  @exclusivity(unchecked) var destinations: DestinationCache

  // Copies of the registryCache's, so that a request takes no lock.
  private(set) var signingKeys: SigningKeys
  @exclusivity(unchecked) private var disabledUsers: Set<CaselessName>
  @exclusivity(unchecked) private(set) var isRegistryCurrent: Bool

  private let listeners: [Listener]
  /// No credential that is in use runs out before this, in seconds since 1970.
  private var nextExpiry: Int = .max

  init(on loop: EventLoop, listeners: [Listener], snapshot: ConfigurationSnapshot, shared: SharedState) throws {
    let configuration = snapshot.configuration
    self.loop = loop
    self.listeners = listeners
    self.shared = shared
    self.snapshot = snapshot
    authenticator = snapshot.authenticator
    timeouts = configuration.timeouts
    limits = configuration.limits
    logsQueries = configuration.log.includesQueries
    deferredJobs = DeferredJobs(on: loop)
    signingKeys = shared.registryCache.signingKeys
    disabledUsers = shared.registryCache.disabledUsers
    isRegistryCurrent = shared.registryCache.isCurrent
    resolver = try Resolver(
      servers: configuration.dns.servers, hosts: configuration.dns.hosts, timeout: timeouts.dns, on: loop)
    pool = ConnectionPool(limits: snapshot.outgoingLimits, on: loop)
    memberHealth = MemberHealth(setAsideFor: timeouts.setAside)
    recorder = Recorder(log: shared.transactionLog, recentLimit: limits.recentTransactions, on: loop)
    recorder.isLogging = configuration.log.transactions != .discarded
    destinations = DestinationCache(accessList: configuration.accessList, recorder: recorder)
  }

  var openTunnels: [Transaction] { transactions.members.filter { $0.countsAsTunnel && $0.hasResponded } }

  func run() {
    for listener in listeners { listener.start(onAccept: accept) }
    loop.run()
  }

  /// Takes nothing new, and ends what is still running after `patience`.
  func drain(within patience: Interval, completion: @escaping () -> Void) {
    for listener in listeners { listener.close() }
    for connection in connections.members { connection.drain() }
    WorkerDrain(of: self, until: .now + patience, completion: completion).timerFired()
  }

  /// Changes over within one turn of the loop, so no request sees a mix of two configurations.
  func adopt(_ snapshot: ConfigurationSnapshot) {
    let configuration = snapshot.configuration
    let earlierRules = self.snapshot.configuration.accessList
    self.snapshot = snapshot
    authenticator = snapshot.authenticator
    timeouts = configuration.timeouts
    limits = configuration.limits
    logsQueries = configuration.log.includesQueries
    pool.limits = snapshot.outgoingLimits
    memberHealth.duration = timeouts.setAside
    recorder.isLogging = configuration.log.transactions != .discarded
    // A rule's series outlast it by one reload, so that a scrape sees what its removal revoked.
    recorder.forgetRules { configuration.accessList.hasEntry(for: $0) || earlierRules.hasEntry(for: $0) }
    destinations = DestinationCache(accessList: configuration.accessList, recorder: recorder)
    do {
      try resolver.adopt(servers: configuration.dns.servers, hosts: configuration.dns.hosts, timeout: timeouts.dns)
    } catch {
      shared.diagnostics.log("a worker keeps its old DNS servers: \(error)")
    }
    snapshot.carryOver(pool)
    assertions.forgetAll()
    nextExpiry = .max
    for connection in connections.members { connection.reauthorize() }
    for transaction in transactions.members { transaction.reauthorize() }
  }

  func apply(_ news: RegistryCache.ChangeSet) {
    let registryCache = shared.registryCache
    signingKeys = registryCache.signingKeys
    disabledUsers = registryCache.disabledUsers
    isRegistryCurrent = registryCache.isCurrent
    guard news.concernsEverybody || !news.users.isEmpty else { return }
    for connection in connections.members where news.concerns(connection.identity?.caselessUser) {
      connection.reauthorize()
    }
    for transaction in transactions.members where news.concerns(transaction.permit.identity.caselessUser) {
      transaction.reauthorize()
    }
  }

  /// The registry can disable a user whatever their credential, so without it nobody is in good standing.
  func checkUser(of identity: Identity) throws(Termination) {
    guard isRegistryCurrent else { throw .registryUnavailable }
    guard disabledUsers.isEmpty || !disabledUsers.contains(identity.caselessUser) else { throw .userDisabled }
  }

  /// What an identity's credential stands for now, if it still counts.
  func renewed(_ earlier: Identity) throws(Termination) -> Identity {
    let identity = try authenticator.renewed(earlier)
    guard identity.isValid(atUnixTime: Instant.unixTime) else { throw Termination(expiryOf: identity) }
    try checkUser(of: identity)
    watchExpiry(at: identity.expiry)
    return identity
  }

  func watchExpiry(at expiry: Int?) {
    if let expiry, expiry < nextExpiry { nextExpiry = expiry }
  }

  /// Ends what has outlived its credential. It looks only when one has run out.
  func expireCredentials() {
    let now = Instant.unixTime
    guard now >= nextExpiry else { return }
    nextExpiry = .max
    for connection in connections.members { connection.reauthorize() }
    for transaction in transactions.members {
      let identity = transaction.permit.identity
      if identity.isValid(atUnixTime: now) { watchExpiry(at: identity.expiry) } else { transaction.reauthorize() }
    }
  }

  private func accept(_ result: Result<Socket, SystemError>) {
    switch result {
    case .success(let socket): DownstreamConnection(socket, on: self).start()
    case .failure(let error):
      recorder.counters.refusedConnections[ConnectionQuota.Limit.descriptors.rawValue, default: 0] += 1
      shared.diagnostics.logRateLimited("cannot accept connections: \(error)")
    }
  }
}
