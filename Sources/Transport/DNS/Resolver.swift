import FoundationEssentials
package import SallyportWire

/// A caching DNS resolver for one loop. Answers are kept for their TTL and no longer, and equal lookups are merged.
package final class Resolver {
  private static let cacheLimit = 16384
  private static let lookupLimit = 4096
  private static let lifetimeLimit: Interval = .seconds(3600)

  private let loop: EventLoop
  private var servers: NameServers
  /// The contents of resolv.conf and when they were last checked, or nil if the servers are configured ones.
  private var systemFile: (contents: Data?, checkedAt: Instant)?
  private var hosts: [String: [IPAddress]]
  private var timeout: Interval
  private var cache: [String: (result: DNSLookup.LookupResult, expiry: Instant)] = [:]
  private var lookups: [String: DNSLookup] = [:]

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

  /// Asks DNS for a name that has no cached result. A failure may be reported before this returns.
  package func lookUp(_ name: String, completion: @escaping (Result<Resolution, ResolutionFailure>) -> Void) {
    checkSystemFile()
    if let running = lookups[name] { return running.waiters.append(completion) }
    guard lookups.count < Self.lookupLimit else { return completion(.failure(.tooManyLookups)) }
    let lookup = DNSLookup(on: loop) { [asked = servers.addresses] lookup, result, lifetime in
      if self.lookups[name] === lookup { self.lookups[name] = nil }
      guard asked == self.servers.addresses else { return }
      self.addToCache(result, of: name, for: lifetime)
    }
    lookup.waiters = [completion]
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

  private func addToCache(_ result: DNSLookup.LookupResult, of name: String, for lifetime: Interval) {
    guard lifetime > .seconds(0) else { return }
    if cache.count >= Self.cacheLimit {
      // The half that expires first goes, so that a full cache is not scanned for every new name.
      let median = cache.values.map(\.expiry).sorted()[cache.count / 2]
      cache = cache.filter { $0.value.expiry > median }
    }
    let expiry = Instant.now + min(lifetime, Self.lifetimeLimit)
    cache[name] = (result.map { Resolution(addresses: $0.addresses, source: $0.source, expiry: expiry) }, expiry)
  }
}
