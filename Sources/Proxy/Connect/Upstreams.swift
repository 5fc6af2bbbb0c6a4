import SallyportConfiguration
import SallyportPolicy
package import SallyportTransport
import SallyportWire

/// One worker's means of reaching servers, and what it has learnt about them.
package final class Upstreams {
  package let pool: ConnectionPool
  package let memberHealth: MemberHealth
  package let histories = ServerHistories()
  let loop: EventLoop
  let resolver: Resolver
  var http1OnlyServers = HTTP1OnlyServers()
  private(set) var routes: RoutePlanner
  /// The limit on one connection attempt, its TLS handshake included.
  private(set) var connectTimeout: Interval
  /// The limit on the wait for a turn at a server that has all the connections that it may have.
  private(set) var queueTimeout: Interval

  var serverLimits: ServerLimits { pool.governor.servers }

  init(under snapshot: ConfigurationSnapshot, shared: SharedState, on loop: EventLoop) throws(ResolutionFailure) {
    let dns = snapshot.configuration.dns
    let timeouts = snapshot.configuration.timeouts
    self.loop = loop
    routes = snapshot.routes
    connectTimeout = timeouts.connect
    queueTimeout = timeouts.response
    resolver = try Resolver(
      servers: dns.servers, hosts: dns.hosts, timeout: timeouts.dns, lastAnswers: shared.lastDNSAnswers, on: loop)
    resolver.maxStaleAge = dns.stale
    pool = ConnectionPool(limits: snapshot.outgoingLimits, governor: shared.connectionGovernor, on: loop)
    memberHealth = MemberHealth(setAsideFor: timeouts.setAside, seed: loop.makeSeed())
  }

  /// Switches to a new configuration. If this throws, everything has switched but the DNS servers.
  func adopt(_ snapshot: ConfigurationSnapshot) throws(ResolutionFailure) {
    let dns = snapshot.configuration.dns
    let timeouts = snapshot.configuration.timeouts
    routes = snapshot.routes
    connectTimeout = timeouts.connect
    queueTimeout = timeouts.response
    resolver.maxStaleAge = dns.stale
    memberHealth.duration = timeouts.setAside
    pool.limits = snapshot.outgoingLimits
    snapshot.migrate(pool)
    try resolver.adopt(servers: dns.servers, hosts: dns.hosts, timeout: timeouts.dns)
  }
}
