import FoundationEssentials
package import SallyportWire

/// Finds a host's addresses for one loop. Answers are kept for their TTL and no longer, and equal lookups are merged.
package final class Resolver {
  private static let cacheLimit = 16384
  private static let lookupLimit = 4096
  private static let longestLifetime: Interval = .seconds(3600)

  private let loop: EventLoop
  private var servers: NameServers
  /// Set while the servers are the system's: what resolv.conf held when they were read, and when that was last checked.
  private var systemFile: (contents: Data?, checkedAt: Instant)?
  private var hosts: [String: [IPAddress]]
  private var timeout: Interval
  private var cache: [String: (outcome: Lookup.Outcome, expiry: Instant)] = [:]
  private var lookups: [String: Lookup] = [:]

  package init(servers: [SocketAddress], hosts: [String: [IPAddress]], timeout: Interval, on loop: EventLoop)
    throws(ResolutionFailure)
  {
    self.loop = loop
    self.hosts = hosts
    self.timeout = timeout
    systemFile = servers.isEmpty ? (Self.contentsOfSystemFile, .now) : nil
    self.servers = try NameServers(
      at: servers.isEmpty ? AresChannel.systemServers() : servers, timeout: timeout, on: loop)
  }

  /// Without `servers`, those of the system are asked. If this throws, `hosts` holds and the old servers are still asked.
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
    followSystemFile()
    if let running = lookups[name] { return running.waiters.append(completion) }
    guard lookups.count < Self.lookupLimit else { return completion(.failure(.tooManyLookups)) }
    let lookup = Lookup(on: loop) { [asked = servers.addresses] lookup, outcome, lifetime in
      if self.lookups[name] === lookup { self.lookups[name] = nil }
      guard asked == self.servers.addresses else { return }
      self.remember(outcome, of: name, for: lifetime)
    }
    lookup.waiters = [completion]
    lookups[name] = lookup
    lookup.start(name, through: servers, timeout: timeout)
  }

  /// DHCP and VPN clients rewrite resolv.conf. It is looked at once a second at most, and only when DNS is to be asked.
  private func followSystemFile() {
    guard let (known, checkedAt) = systemFile, .now - checkedAt >= .seconds(1) else { return }
    systemFile?.checkedAt = .now
    // A file that can't be read just now, as for want of a descriptor, has not changed.
    guard let contents = Self.contentsOfSystemFile, !contents.isEmpty, contents != known else { return }
    try? adopt(servers: [], hosts: hosts, timeout: timeout)
  }

  private static var contentsOfSystemFile: Data? { FileManager.default.contents(atPath: "/etc/resolv.conf") }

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
