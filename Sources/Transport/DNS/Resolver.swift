package import SallyportWire

/// Finds a host's addresses for one loop. Answers are kept for their TTL and no longer, and equal lookups are merged.
package final class Resolver {
  private static let cacheLimit: Int = 16384
  private static let lookupLimit: Int = 4096
  private static let longestLifetime: Interval = .seconds(3600)

  private let loop: EventLoop
  private var channel: AresChannel
  private var servers: [SocketAddress]
  private var hosts: [String: [IPAddress]]
  private var timeout: Interval
  private var cache: [String: (outcome: Lookup.Outcome, expiry: Instant)] = [:]
  private var lookups: [String: Lookup] = [:]

  package init(servers: [SocketAddress], hosts: [String: [IPAddress]], timeout: Interval, on loop: EventLoop)
    throws(ResolutionFailure)
  {
    self.loop = loop
    (self.servers, self.hosts, self.timeout) = (servers, hosts, timeout)
    channel = try AresChannel(servers: servers, timeout: timeout, on: loop)
  }

  /// Also reads the system's settings again. If this throws, `hosts` holds and the old servers are still asked.
  package func adopt(servers: [SocketAddress], hosts: [String: [IPAddress]], timeout: Interval)
    throws(ResolutionFailure)
  {
    self.hosts = hosts
    let fresh = try AresChannel(servers: servers, timeout: timeout, on: loop)
    if servers != self.servers { (cache, lookups) = ([:], [:]) }
    channel.retire()
    (channel, self.servers, self.timeout) = (fresh, servers, timeout)
  }

  /// The answer, if it needs no query.
  package func known(_ host: Host, at now: Instant) -> Result<Resolution, ResolutionFailure>? {
    switch host {
    case .address(let address):
      return .success(Resolution(addresses: [address], source: .literal, expiry: .never))
    case .name(let name):
      if let addresses = hosts[name] {
        return .success(Resolution(addresses: addresses, source: .hosts, expiry: .never))
      }
      return cache[name].flatMap { now < $0.expiry ? $0.outcome : nil }
    }
  }

  /// Asks DNS for a name that is not `known`. A failure may be reported before this returns.
  package func lookUp(_ name: String, completion: @escaping (Result<Resolution, ResolutionFailure>) -> Void) {
    if let running = lookups[name] { return running.waiters.append(completion) }
    guard lookups.count < Self.lookupLimit else { return completion(.failure(.tooManyLookups)) }
    let lookup = Lookup(on: loop) { [servers] lookup, outcome, lifetime in
      if self.lookups[name] === lookup { self.lookups[name] = nil }
      guard servers == self.servers else { return }
      self.remember(outcome, of: name, for: lifetime)
    }
    lookup.waiters = [completion]
    lookups[name] = lookup
    lookup.start(name, through: channel, timeout: timeout)
  }

  private func remember(_ outcome: Lookup.Outcome, of name: String, for lifetime: Interval) {
    guard lifetime > .seconds(0) else { return }
    if cache.count >= Self.cacheLimit {
      // The half that expires first goes, so that a full cache is not scanned for every new name.
      let median = cache.values.map(\.expiry).sorted()[cache.count / 2]
      cache = cache.filter { $0.value.expiry > median }
    }
    let expiry = Instant.now + min(lifetime, Self.longestLifetime)
    cache[name] = (outcome.map { Resolution(addresses: $0.addresses, source: $0.source, expiry: expiry) }, expiry)
  }
}
