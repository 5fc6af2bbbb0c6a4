import FoundationEssentials
package import SallyportWire

/// A caching DNS resolver for one loop. Answers are kept for their TTL, and equal lookups are merged. While no server
/// answers, a name's last addresses serve for a while longer.
package final class Resolver {
  private static let cacheLimit = 16384
  private static let lookupLimit = 4096
  private static let lifetimeLimit: Interval = .seconds(3600)

  /// How long after a failed lookup a name's last addresses are used without waiting for DNS, and how soon it is asked
  /// again in the background.
  private static let failureMemory: Interval = .seconds(30)
  private static let recheckDelay: Interval = .seconds(1)

  /// How long beyond their TTL the last addresses may serve.
  package var maxStaleAge: Interval = .seconds(0)

  private let loop: EventLoop
  private let lastAnswers: LastAnswers
  private var servers: NameServers
  /// The contents of resolv.conf and when they were last checked, or nil if the servers are configured ones.
  private var systemFile: (contents: Data?, checkedAt: Instant)?
  private var hosts: [String: [IPAddress]]
  private var timeout: Interval
  private var cache: [String: (result: DNSLookup.LookupResult, expiry: Instant)] = [:]
  private var lookups: [String: DNSLookup] = [:]
  private var lookupCountsByUser: [String: Int] = [:]
  /// When the lookup of each name last failed, until one succeeds.
  private var failures: [String: Instant] = [:]

  package init(
    servers: [SocketAddress], hosts: [String: [IPAddress]], timeout: Interval, lastAnswers: LastAnswers,
    on loop: EventLoop
  ) throws(ResolutionFailure) {
    self.loop = loop
    self.lastAnswers = lastAnswers
    self.hosts = hosts
    self.timeout = timeout
    systemFile = servers.isEmpty ? (Self.contentsOfSystemFile, .now) : nil
    self.servers = try NameServers(
      at: servers.isEmpty ? AresChannel.systemServers() : servers, timeout: timeout, on: loop)
  }

  /// Switches to new settings. Without `servers`, those of the system are asked. If this throws, the new `hosts`
  /// applies but the old servers are still asked.
  package func adopt(servers: [SocketAddress], hosts: [String: [IPAddress]], timeout: Interval)
    throws(ResolutionFailure)
  {
    self.hosts = hosts
    let contents = servers.isEmpty ? Self.contentsOfSystemFile : nil
    let addresses = servers.isEmpty ? try AresChannel.systemServers() : servers
    if addresses != self.servers.addresses || timeout != self.timeout {
      let fresh = try NameServers(at: addresses, timeout: timeout, on: loop)
      if addresses != self.servers.addresses {
        cache = [:]
        lookups = [:]
      }
      self.servers.retire()
      self.servers = fresh
      self.timeout = timeout
    }
    systemFile = servers.isEmpty ? (contents, .now) : nil
  }

  /// Returns the result if it needs no query: for an address, a name in `hosts` or a cached name.
  package func cachedResult(_ host: Host, at now: Instant) -> Result<Resolution, ResolutionFailure>? {
    switch host {
    case .address(let address):
      return .success(Resolution(addresses: [address], source: .literal, expiry: .never))
    case .name(let name):
      if let addresses = hosts[name] {
        return .success(Resolution(addresses: addresses, source: .hosts, expiry: .never))
      }
      return cache[name].flatMap { now < $0.expiry ? $0.result : nil }
    }
  }

  /// Asks DNS for a name that has no cached result. The result may be reported before this returns.
  package func lookUp(
    _ name: String, for user: String, completion: @escaping (Result<Resolution, ResolutionFailure>) -> Void
  ) {
    checkSystemFile()
    if let failedAt = failures[name], .now < failedAt + Self.failureMemory, let last = lastAnswer(for: name) {
      if failedAt + Self.recheckDelay <= .now { ask(for: name, as: user) { _ in } }
      return completion(.success(last))
    }
    ask(for: name, as: user) { [self] result in
      guard case .failure(let failure) = result, failure != .notFound, let last = lastAnswer(for: name) else {
        return completion(result)
      }
      completion(.success(last))
    }
  }

  private func lastAnswer(for name: String) -> Resolution? {
    lastAnswers.use(name, from: servers.addresses, maxAge: maxStaleAge)
  }

  private func ask(for name: String, as user: String, completion: @escaping (DNSLookup.LookupResult) -> Void) {
    if let running = lookups[name] { return running.waiters.append(completion) }
    guard FairShare.admits(held: lookupCountsByUser[user] ?? 0, free: Self.lookupLimit - lookups.count) else {
      return completion(.failure(.tooManyLookups))
    }
    let lookup = DNSLookup(on: loop) { [asked = servers.addresses] lookup, result, lifetime in
      if self.lookups[name] === lookup { self.lookups[name] = nil }
      guard asked == self.servers.addresses else { return }
      self.remember(result, of: name, for: lifetime)
    }
    lookupCountsByUser[user, default: 0] += 1
    lookup.waiters = [{ _ in self.lookupCountsByUser.decrement(user) }, completion]
    lookups[name] = lookup
    lookup.start(name, through: servers, timeout: timeout)
  }

  /// Switches servers if resolv.conf has changed, since DHCP and VPN clients rewrite it. The file is read once a second
  /// at most, and only when DNS is to be asked.
  private func checkSystemFile() {
    guard let (known, checkedAt) = systemFile, .now - checkedAt >= .seconds(1) else { return }
    systemFile?.checkedAt = .now
    // A file that can't be read just now, as for want of a descriptor, has not changed.
    guard let contents = Self.contentsOfSystemFile, !contents.isEmpty, contents != known else { return }
    try? adopt(servers: [], hosts: hosts, timeout: timeout)
  }

  private static var contentsOfSystemFile: Data? { FileManager.default.contents(atPath: "/etc/resolv.conf") }

  private func remember(_ result: DNSLookup.LookupResult, of name: String, for lifetime: Interval) {
    if case .failure(let failure) = result, failure != .notFound {
      if failures.count >= Self.cacheLimit { failures.removeEarlierHalf { $0 } }
      failures[name] = .now
      return
    }
    failures[name] = nil
    let expiry = Instant.now + min(lifetime, Self.lifetimeLimit)
    let timed = result.map { Resolution(addresses: $0.addresses, source: $0.source, expiry: expiry) }
    lastAnswers.store(try? timed.get(), of: name, from: servers.addresses)
    guard lifetime > .seconds(0) else { return }
    if cache.count >= Self.cacheLimit { cache.removeEarlierHalf(by: \.expiry) }
    cache[name] = (timed, expiry)
  }
}
