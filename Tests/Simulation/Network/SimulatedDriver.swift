import SallyportTransport
import SallyportWire

/// The I/O driver of one event loop on a `SimulatedNetwork`. Its turns have libuv's order: timers, flush, poll.
final class SimulatedDriver: IODriver {
  let address: IPAddress
  /// What `makeSeed` returns. It is constant, so a test can work out the task ids of a worker.
  let seed: UInt64
  /// Called for each connection attempt. It may throw, as `socket` does without a free descriptor.
  var onDial: (SocketAddress) throws(SystemError) -> Void = { _ in }
  /// The loop's open sockets, oldest first.
  private(set) var sockets: [SimulatedSocket] = []
  private(set) var datagramSockets: [SimulatedDatagramSocket] = []
  /// When the loop wants its timers fired.
  private(set) var nextTimer: Instant?

  private let network: SimulatedNetwork
  private var loop: EventLoop?
  private var isWoken = false

  init(at address: IPAddress, on network: SimulatedNetwork, seed: UInt64) {
    self.address = address
    self.network = network
    self.seed = seed
  }

  var turnTime: UInt64 { UInt64(network.clock.now.nanoseconds / 1_000_000) }
  var isOnLoop: Bool { network.activeDriver == nil || network.activeDriver === self }

  func attach(to loop: EventLoop) {
    self.loop = loop
  }

  func run() {
    preconditionFailure("the network runs a simulated loop")
  }

  func stop() {
    preconditionFailure("the network runs a simulated loop")
  }

  func wake() {
    isWoken = true
  }

  func scheduleTimers(at time: UInt64) {
    nextTimer = Instant(nanoseconds: Int(time) * 1_000_000)
  }

  func connect(to address: SocketAddress) throws(SystemError) -> any SocketHandle {
    try onDial(address)
    let socket = network.connect(from: self, to: address)
    sockets.append(socket)
    return socket
  }

  func openDatagramSocket(to remote: SocketAddress) throws(SystemError) -> any DatagramHandle {
    try onDial(remote)
    let socket = SimulatedDatagramSocket(from: SocketAddress(address, port: 60000), to: remote)
    datagramSockets.append(socket)
    return socket
  }

  func makeDNSClient(for server: SocketAddress, timeout: Interval) -> any DNSClient {
    SimulatedDNS.Client(of: server, timeout: timeout, driver: self, on: network)
  }

  func makeSeed() -> UInt64 {
    seed
  }

  /// Makes an accepted connection a `Socket` of this loop.
  func adopt(_ accepted: SimulatedSocket) -> Socket {
    guard let loop else { preconditionFailure("the driver has no loop") }
    sockets.append(accepted)
    return Socket(accepted, remoteAddress: accepted.remote, on: loop)
  }

  /// Runs one turn of the loop, and returns whether anything happened in it.
  func turn() -> Bool {
    guard let loop else { return false }
    var isBusy = false
    if let due = nextTimer, due <= network.clock.now {
      nextTimer = nil
      isBusy = true
      loop.fireDueTimers()
    }
    loop.flushPending()
    for socket in sockets where socket.reportReadiness() { isBusy = true }
    for socket in datagramSockets where socket.reportReadiness() { isBusy = true }
    if isWoken {
      isWoken = false
      isBusy = true
      loop.runPostedJobs()
    }
    loop.flushPending()
    sockets.removeAll(where: \.isClosed)
    datagramSockets.removeAll(where: \.isClosed)
    return isBusy || isWoken
  }

  func shutDown() {
    loop = nil
    onDial = { _ in }
  }
}
