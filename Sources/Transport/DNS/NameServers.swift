import SallyportWire

/// The DNS servers of one loop, in the operator's order.
///
/// A query goes to the next server when one fails or is slow. One that a later server has beaten is set aside: it is asked
/// last, and gets a copy of a query now and then to show that it is back.
final class NameServers {
  fileprivate final class Server {
    let client: any DNSClient
    /// Set while it is set aside.
    var nextProbe: Instant?

    init(_ client: any DNSClient) {
      self.client = client
    }
  }

  fileprivate static let probeInterval: Interval = .seconds(5)

  let addresses: [SocketAddress]
  private let loop: EventLoop
  private let servers: [Server]
  /// How long a server has the query to itself.
  private let headStart: Interval

  init(at addresses: [SocketAddress], timeout: Interval, on loop: EventLoop) throws(ResolutionFailure) {
    self.addresses = addresses
    self.loop = loop
    headStart = Interval(nanoseconds: timeout.nanoseconds / 5)
    servers = try addresses.map { address throws(ResolutionFailure) in
      Server(try loop.driver.makeDNSClient(for: address, timeout: timeout))
    }
  }

  /// Queries that are running go on to their end.
  func retire() {
    for server in servers { server.client.retire() }
  }

  /// `completion` is called exactly once, possibly before this returns.
  func query(_ name: String, for type: DNSRecordType, completion: @escaping (DNSAnswer) -> Void) {
    let healthy = servers.filter { $0.nextProbe == nil }
    let setAside = servers.filter { $0.nextProbe != nil }
    let query = FailoverQuery(
      name, for: type, order: healthy + setAside, headStart: headStart, on: loop, completion: completion)
    query.askNext()
    for server in setAside { probeIfDue(server, with: name, type) }
  }

  private func probeIfDue(_ server: Server, with name: String, _ type: DNSRecordType) {
    let start = Instant.now
    guard let due = server.nextProbe, due <= start else { return }
    server.nextProbe = start + Self.probeInterval
    server.client.query(name, for: type) { [headStart] answer in
      if answer.isFinal, .now - start < headStart { server.nextProbe = nil }
    }
  }
}

/// One query, on its way from server to server. The first final answer counts.
private final class FailoverQuery: TimerDelegate {
  private let name: String
  private let type: DNSRecordType
  private let order: [NameServers.Server]
  private let headStart: Interval
  private let loop: EventLoop
  private var completion: ((DNSAnswer) -> Void)?
  private var timer = Timer()
  private var askedCount = 0
  private var failures: [DNSAnswer] = []

  init(
    _ name: String, for type: DNSRecordType, order: [NameServers.Server], headStart: Interval,
    on loop: EventLoop, completion: @escaping (DNSAnswer) -> Void
  ) {
    self.name = name
    self.type = type
    self.order = order
    self.headStart = headStart
    self.loop = loop
    self.completion = completion
  }

  func askNext() {
    let index = askedCount
    askedCount += 1
    timer.set(after: headStart, for: self, on: loop)
    order[index].client.query(name, for: type) { self.received($0, from: index) }
  }

  /// Asks the next server. With none left, it reports the first failure, which is more useful than a timeout.
  func timerFired() {
    if askedCount < order.count {
      askNext()
    } else if let failure = failures.first {
      finish(with: failure)
    }
  }

  private func received(_ answer: DNSAnswer, from index: Int) {
    guard completion != nil else { return }
    guard !answer.isFinal else {
      order[index].nextProbe = nil
      for beaten in order[..<index] where beaten.nextProbe == nil {
        beaten.nextProbe = .now + NameServers.probeInterval
      }
      return finish(with: answer)
    }
    failures.append(answer)
    if askedCount < order.count {
      askNext()
    } else if failures.count == order.count {
      finish(with: failures[0])
    }
  }

  private func finish(with answer: DNSAnswer) {
    timer.cancel(on: loop)
    completion.take()?(answer)
  }
}
