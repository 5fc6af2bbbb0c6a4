import Glibc
import SallyportTransport
import SallyportWire
import TestSupport

/// An in-memory network and clock, on which any number of event loops run in turn on one thread.
///
/// Nothing happens unless a test calls `settle` or `advance`, and the same seed always gives the same events.
final class SimulatedNetwork {
  /// How an address answers a connection attempt.
  enum Endpoint {
    case listening(accept: (SimulatedSocket) -> Void)
    /// The attempt is never answered, as behind a firewall that drops packets.
    case silent
  }

  /// How badly connections behave. The default is a perfect network with small socket buffers.
  struct Conditions {
    /// The one-way delay of a packet, in milliseconds.
    var latency = 0...0
    /// How many bytes one direction holds before its writer must wait.
    var bufferSize = 64 << 10
    var hasShortWrites = false
  }

  /// The wall clock at the start: 2023-11-14T22:13:20Z.
  static let startTime = 1_700_000_000
  /// More turns than this at one instant mean that a loop is spinning.
  private static let turnLimit = 200_000

  let clock = ManualClock(unixTime: startTime)
  let dns = SimulatedDNS()
  var conditions = Conditions()
  /// An address without an entry refuses connections.
  var endpoints: [SocketAddress: Endpoint] = [:]
  var random: SeededGenerator
  /// A digest of every packet's time, socket and size, which tells whether two runs were the same.
  private(set) var trace: UInt64 = 0
  private(set) var hasSpun = false
  /// The driver whose loop is running, if any is.
  private(set) var activeDriver: SimulatedDriver?

  private var drivers: [SimulatedDriver] = []
  /// What is yet to happen, latest first.
  private var events: [(time: Instant, run: () -> Void)] = []
  private var socketCount = 0

  init(seed: Int) {
    random = SeededGenerator(seed: seed)
  }

  /// Adds an event loop on a machine with this address.
  func makeDriver(at address: IPAddress) -> SimulatedDriver {
    let driver = SimulatedDriver(at: address, on: self, seed: random.next())
    drivers.append(driver)
    return driver
  }

  /// Runs `event` when the clock reaches `time`, after those that were scheduled for that time before.
  func schedule(at time: Instant, _ event: @escaping () -> Void) {
    let index = events.lastIndex { $0.time > time }.map { $0 + 1 } ?? 0
    events.insert((time, event), at: index)
  }

  /// Runs `body` as if inside a turn of the driver's loop.
  func run<Result>(on driver: SimulatedDriver, _ body: () throws -> Result) rethrows -> Result {
    let previous = activeDriver
    activeDriver = driver
    defer { activeDriver = previous }
    return try body()
  }

  /// Runs everything that can happen without the clock moving.
  func settle() {
    for _ in 0..<Self.turnLimit where !hasSpun {
      while let event = events.last, event.time <= clock.now { events.removeLast().run() }
      var isBusy = false
      for driver in drivers where run(on: driver, driver.turn) { isBusy = true }
      guard isBusy || events.last.map({ $0.time <= clock.now }) == true else { return }
    }
    hasSpun = true
  }

  /// Moves the clock from event to event, until `interval` has passed.
  func advance(by interval: Interval) {
    let end = clock.now + interval
    repeat {
      settle()
      let next = (drivers.compactMap(\.nextTimer) + [events.last?.time ?? end, end]).min() ?? end
      clock.advance(to: next)
    } while clock.now < end && !hasSpun
    settle()
  }

  /// Lets go of the loops and of all that is scheduled.
  func shutDown() {
    events = []
    endpoints = [:]
    for driver in drivers { driver.shutDown() }
    drivers = []
  }

  // MARK: For drivers and sockets

  func connect(from driver: SimulatedDriver, to address: SocketAddress) -> SimulatedSocket {
    let source = SocketAddress(driver.address, port: UInt16(10000 + socketCount % 50000))
    let client = makeSocket(from: source, to: address)
    client.transmit { [self] in
      switch endpoints[address] {
      case .listening(let accept):
        let server = makeSocket(from: address, to: source)
        client.pair(with: server)
        accept(server)
      case .silent: break
      case nil: client.connectFailed(with: ECONNREFUSED)
      }
    }
    return client
  }

  func addToTrace(_ values: Int...) {
    for value in values + [clock.now.nanoseconds] {
      trace = (trace ^ UInt64(truncatingIfNeeded: value)) &* 0x100_0000_01B3
    }
  }

  private func makeSocket(from local: SocketAddress, to remote: SocketAddress) -> SimulatedSocket {
    socketCount += 1
    return SimulatedSocket(number: socketCount, local: local, remote: remote, on: self)
  }
}
