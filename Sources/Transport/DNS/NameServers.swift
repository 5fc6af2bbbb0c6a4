import SallyportWire

/// The DNS servers of one loop, in the operator's order.
///
/// A query goes to the next server when one fails or is slow. A server that a later one has outrun is set aside: it is
/// asked last, and now and then gets a copy of a query as a probe.
final class NameServers {
  fileprivate final class Server {
    let client: any DNSClient
    /// When to probe the server next, or nil if it is not set aside.
    var nextProbe: Instant?

    init(_ client: any DNSClient) {
      self.client = client
    }
  }

  fileprivate static let probeInterval: Interval = .seconds(5)

  let addresses: [SocketAddress]
  private let loop: EventLoop
  private let servers: [Server]
  /// How long a query waits for one server before it also goes to the next.
  private let failoverDelay: Interval

  init(at addresses: [SocketAddress], timeout: Interval, on loop: EventLoop) throws(ResolutionFailure) {
    self.addresses = addresses
    self.loop = loop
    failoverDelay = Interval(nanoseconds: timeout.nanoseconds / 5)
    servers = try addresses.map { address throws(ResolutionFailure) in
      Server(try loop.driver.makeDNSClient(for: address, timeout: timeout))
    }
  }

  /// Takes no more queries. Those that are running go on to their end.
  func retire() {
    for server in servers { server.client.retire() }
  }

  /// Sends a query, with failover. `completion` is called exactly once, possibly before this returns.
  func query(_ name: String, for type: DNSRecordType, completion: @escaping (DNSAnswer) -> Void) {
    let healthy = servers.filter { $0.nextProbe == nil }
    let setAside = servers.filter { $0.nextProbe != nil }
    let query = FailoverQuery(
      name, for: type, servers: healthy + setAside, failoverDelay: failoverDelay, on: loop, completion: completion)
    query.queryNextServer()
    for server in setAside { probeIfDue(server, with: name, type) }
  }

  private func probeIfDue(_ server: Server, with name: String, _ type: DNSRecordType) {
    let start = Instant.now
    guard let due = server.nextProbe, due <= start else { return }
    server.nextProbe = start + Self.probeInterval
    server.client.query(name, for: type) { [failoverDelay] answer in
      if answer.isFinal, .now - start < failoverDelay { server.nextProbe = nil }
    }
  }
}

/// One query that fails over from server to server. The first final answer is used.
private final class FailoverQuery: TimerDelegate {
  private let name: String
  private let type: DNSRecordType
  private let servers: [NameServers.Server]
  private let failoverDelay: Interval
  private let loop: EventLoop
  private var completion: ((DNSAnswer) -> Void)?
  private var timer = Timer()
  private var queriedCount = 0
  private var failures: [DNSAnswer] = []

  init(
    _ name: String, for type: DNSRecordType, servers: [NameServers.Server], failoverDelay: Interval,
    on loop: EventLoop, completion: @escaping (DNSAnswer) -> Void
  ) {
    self.name = name
    self.type = type
    self.servers = servers
    self.failoverDelay = failoverDelay
    self.loop = loop
    self.completion = completion
  }

  func queryNextServer() {
    let index = queriedCount
    queriedCount += 1
    timer.set(after: failoverDelay, for: self, on: loop)
    servers[index].client.query(name, for: type) { self.received($0, from: index) }
  }

  /// Asks the next server. With none left, it reports the first failure, which is more useful than a timeout.
  func timerFired() {
    if queriedCount < servers.count {
      queryNextServer()
    } else if let failure = failures.first {
      finish(with: failure)
    }
  }

  private func received(_ answer: DNSAnswer, from index: Int) {
    guard completion != nil else { return }
    guard !answer.isFinal else {
      servers[index].nextProbe = nil
      for slower in servers[..<index] where slower.nextProbe == nil {
        slower.nextProbe = .now + NameServers.probeInterval
      }
      return finish(with: answer)
    }
    failures.append(answer)
    if queriedCount < servers.count {
      queryNextServer()
    } else if failures.count == servers.count {
      finish(with: failures[0])
    }
  }

  private func finish(with answer: DNSAnswer) {
    timer.cancel(on: loop)
    completion.take()?(answer)
  }
}
