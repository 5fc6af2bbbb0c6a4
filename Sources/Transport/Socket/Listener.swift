import Glibc
package import SallyportWire

/// Accepts connections on one loop.
package final class Listener {
  /// So many take about as long as one TLS handshake, which is what open connections wait for in each turn anyway.
  private static let acceptsPerTurn = 8
  private static let pauseAfterExhaustion: Interval = .milliseconds(100)
  /// The most bytes that the kernel queues for a client beyond those in flight. Left to itself it takes megabytes for
  /// each client that does not read, and that memory is in no budget of ours.
  private static let unsentLimit: Int32 = 256 << 10

  package let address: SocketAddress
  package let loop: EventLoop
  private let descriptor: Descriptor
  private let poller: Poller
  private var timer = Timer()
  private var onAccept: ((Result<Socket, SystemError>) -> Void)?

  /// Makes at least one listener for each loop. The kernel spreads the connections among them.
  ///
  /// - Parameters:
  ///   - address: Where to listen.
  ///   - loops: Each listener is on one of them, in turn.
  ///   - inherited: Sockets that another process listens on. Those at `address` are taken out and used, all of them,
  ///     since each has a queue of its own.
  package static func group(at address: SocketAddress, on loops: [EventLoop], taking inherited: inout [Int32])
    throws(SystemError) -> [Listener]
  {
    var descriptors = inherited.map(Descriptor.init(number:)).filter { $0.localAddress == address }
    inherited.removeAll { number in descriptors.contains { $0.number == number } }
    // SO_REUSEPORT would let a second gateway share the port unnoticed. Without it, binding says that the port is taken.
    if descriptors.isEmpty { try bind(address, sharing: false).close() }
    while descriptors.count < loops.count { descriptors.append(try bind(address, sharing: true)) }
    return try descriptors.indices.map { index throws(SystemError) in
      try Listener(descriptors[index], at: address, on: loops[index % loops.count])
    }
  }

  private init(_ descriptor: Descriptor, at address: SocketAddress, on loop: EventLoop) throws(SystemError) {
    self.descriptor = descriptor
    self.address = address
    self.loop = loop
    descriptor.set(TCP_NOTSENT_LOWAT, at: Int32(IPPROTO_TCP), to: Self.unsentLimit)
    try SystemError.check(listen(descriptor.number, .max))
    poller = try Poller(descriptor.number, driver: loop.requireLibUV())
  }

  /// The socket's descriptor, for handing it to another process.
  package var descriptorNumber: Int32 { descriptor.number }

  package func start(onAccept: @escaping (Result<Socket, SystemError>) -> Void) {
    self.onAccept = onAccept
    poller.watch(for: .readable, observer: self)
  }

  /// Stops listening. Connections that the kernel has already completed are accepted first, since closing would reset
  /// them.
  package func close() {
    guard onAccept != nil else { return }
    accept(atMost: Int(SOMAXCONN))
    onAccept = nil
    timer.cancel(on: loop)
    poller.close()
    descriptor.close()
  }

  private static func bind(_ address: SocketAddress, sharing: Bool) throws(SystemError) -> Descriptor {
    let descriptor = try Descriptor(for: address)
    descriptor.set(SO_REUSEADDR, to: Int32(1))
    if sharing { descriptor.set(SO_REUSEPORT, to: Int32(1)) }
    guard address.withSystemAddress({ Glibc.bind(descriptor.number, $0, $1) }) == 0 else {
      defer { descriptor.close() }
      throw .last
    }
    return descriptor
  }

  private func accept(atMost limit: Int) {
    for _ in 0..<limit {
      do {
        let (accepted, peer) = try descriptor.accept()
        let handle = try SystemSocket(accepted, driver: loop.requireLibUV())
        onAccept?(.success(Socket(handle, remoteAddress: peer, on: loop)))
      } catch {
        guard error.isResourceExhaustion else { return }
        // The connection stays in the backlog, and would wake the loop without end.
        poller.watch(for: [], observer: self)
        timer.set(after: Self.pauseAfterExhaustion, for: self, on: loop)
        onAccept?(.failure(error))
        return
      }
    }
  }
}

extension Listener: ReadinessObserver, TimerDelegate {
  package func socketBecame(_: Readiness) {
    accept(atMost: Self.acceptsPerTurn)
  }

  package func timerFired() {
    poller.watch(for: .readable, observer: self)
  }
}
