import SallyportConfiguration
import SallyportTransport
import SallyportWire
import Testing

/// The protocols that a client may speak to the gateway.
let clientProtocols: [HTTPProtocol] = [.http1, .h2]

/// Runs a test in a simulation of its own. Afterwards the peers vanish, and the gateway must give everything back.
func simulate(sourceLocation: SourceLocation = #_sourceLocation, _ body: (Simulation) throws -> Void) throws {
  let simulation = try Simulation()
  let leaks = try ManualClock.$current.withValue(simulation.network.clock) {
    try body(simulation)
    return simulation.finish()
  }
  #expect(leaks.isEmpty, sourceLocation: sourceLocation)
}

/// A network with a gateway, its clients and its servers. All the peers share one event loop.
///
/// An action that a test takes, such as sending a request, has had all its immediate effects when it returns. Time
/// passes only in `advance`.
final class Simulation {
  /// The address from which all clients connect.
  static let peerAddress = ip("10.9.0.1")

  let network: SimulatedNetwork
  /// The loop of all clients and servers.
  let loop: EventLoop
  /// The limits of the gateway's process, which a test sets before it starts the gateway.
  var descriptorLimit = 20000
  var memoryLimit = 16 << 30
  private let driver: SimulatedDriver
  private let gatewayBlocks: [BlockPool]
  private var gateway: SimulatedGateway?
  private var peerSockets: [Socket] = []

  /// - Parameters:
  ///   - seed: Decides every random choice of the network and the gateway.
  ///   - blocks: The buffer pools of the peers and of two workers. A pool is never freed, so many runs share these.
  init(seed: Int = 0, blocks: [BlockPool] = [BlockPool(), BlockPool(), BlockPool()]) throws {
    network = SimulatedNetwork(seed: seed)
    driver = network.makeDriver(at: Self.peerAddress)
    loop = try EventLoop(driver: driver, blocks: blocks[0])
    gatewayBlocks = Array(blocks.dropFirst())
  }

  var dns: SimulatedDNS { network.dns }
  var now: Instant { network.clock.now }

  func advance(_ interval: Interval) {
    network.advance(by: interval)
  }

  /// Advances to just before `interval` has passed, calls `before`, and advances to just after it.
  ///
  /// Timers are rounded up to 10 ms, so this pins a timeout to within 20 ms.
  func advance(past interval: Interval, checkingBefore before: () throws -> Void) rethrows {
    advance(Interval(nanoseconds: interval.nanoseconds - Interval.milliseconds(10).nanoseconds))
    try before()
    advance(.milliseconds(20))
  }

  /// Takes an action on the peers' loop. Actions inside one call happen in the same turn, before anybody can react.
  @discardableResult func act<Result>(_ action: () throws -> Result) rethrows -> Result {
    let isOutermost = network.activeDriver == nil
    defer { if isOutermost { network.settle() } }
    return try network.run(on: driver, action)
  }

  /// Takes an action on the peers' loop when `delay` has passed.
  func after(_ delay: Interval, _ action: @escaping () -> Void) {
    network.schedule(at: now + delay) { [network, driver] in network.run(on: driver, action) }
  }

  /// Starts the gateway. `settings` are top-level YAML keys, which replace those of `SimulatedGateway.configuration`.
  func startGateway(_ settings: String = "", workers: Int = 1) throws -> SimulatedGateway {
    try startGateway(SimulatedGateway.configuration(settings), workers: workers)
  }

  func startGateway(_ configuration: Configuration, workers: Int) throws -> SimulatedGateway {
    let gateway = try SimulatedGateway(configuration, blocks: Array(gatewayBlocks.prefix(workers)), in: self)
    self.gateway = gateway
    return gateway
  }

  /// Listens on the peers' loop.
  func listen(at address: SocketAddress, accept: @escaping (Socket, SimulatedSocket) -> Void) {
    network.endpoints[address] = .listening { [self] accepted in
      network.run(on: driver) { accept(track(driver.adopt(accepted)), accepted) }
    }
  }

  /// Connects from the peers' loop. `completion` gets nil if the connection is refused.
  func connect(to address: SocketAddress, completion: @escaping (Socket?) -> Void) {
    guard let handle = try? driver.connect(to: address) else { return completion(nil) }
    var socket: Socket?
    socket = track(
      Socket(handle, remoteAddress: address, on: loop) { error in
        let connected = socket.take()
        if error != nil { connected?.close() }
        completion(error == nil ? connected : nil)
      })
  }

  func peerSocket(at address: SocketAddress?) -> SimulatedSocket? {
    driver.sockets.first { $0.local == address }
  }

  /// Resets every connection of the peers, and lets all timeouts pass.
  func endPeers() {
    gateway?.stopHousekeeping()
    network.endpoints = [:]
    act { for socket in peerSockets { socket.abort() } }
    advance(.seconds(2 * 3600))
  }

  /// Ends the peers and the gateway, and returns what the gateway has not given back.
  func finish() -> [String] {
    endPeers()
    let leaks = (gateway?.shutDown() ?? []) + (network.hasSpun ? ["an event loop spins"] : [])
    gateway = nil
    peerSockets = []
    network.shutDown()
    return leaks
  }

  private func track(_ socket: Socket) -> Socket {
    peerSockets.append(socket)
    return socket
  }
}

func ip(_ text: String) -> IPAddress {
  guard let address = IPAddress(text) else { preconditionFailure("\(text) is no address") }
  return address
}

func address(_ host: String, _ port: UInt16 = 80) -> SocketAddress {
  SocketAddress(ip(host), port: port)
}
