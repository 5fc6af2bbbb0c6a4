import SallyportWire

/// Connects to whichever address answers first, starting the attempts a short delay apart (RFC 8305).
final class HappyEyeballs: TimerDelegate {
  private static let attemptDelay: Interval = .milliseconds(250)

  private let loop: EventLoop
  private var untried: ArraySlice<SocketAddress>
  private var running: [Socket] = []
  private var timer = Timer()
  private var completion: ((Result<Socket, SystemError>) -> Void)?
  /// The most informative error so far, which is reported if every attempt fails.
  private var bestError: SystemError?

  init(among addresses: [SocketAddress], on loop: EventLoop) {
    self.loop = loop
    var seen: Set<SocketAddress> = []
    untried = addresses.filter { seen.insert($0).inserted }[...]
  }

  /// Starts the first attempt. A failure may be reported before this returns.
  func start(completion: @escaping (Result<Socket, SystemError>) -> Void) {
    self.completion = completion
    tryNext()
  }

  func cancel() {
    completion = nil
    timer.cancel(on: loop)
    for socket in running { socket.close() }
    running = []
  }

  func timerFired() {
    tryNext()
  }

  private func tryNext() {
    while let address = untried.popFirst() {
      do {
        let handle = try loop.driver.connect(to: address)
        let socket = Socket(handle, remoteAddress: address, on: loop) { self.attempt(at: address, endedWith: $0) }
        running.append(socket)
        if !untried.isEmpty { timer.set(after: Self.attemptDelay, for: self, on: loop) }
        return
      } catch {
        bestError = bestError ?? error
      }
    }
    if running.isEmpty { complete(.failure(bestError ?? SystemError(0))) }
  }

  private func attempt(at address: SocketAddress, endedWith error: SystemError?) {
    guard let index = running.firstIndex(where: { $0.remoteAddress == address }) else { return }
    let socket = running.remove(at: index)
    guard let error else { return complete(.success(socket)) }
    // An answer from the network says more than a family of addresses that this machine can't use.
    bestError = error
    socket.close()
    tryNext()
  }

  private func complete(_ result: Result<Socket, SystemError>) {
    let completion = completion
    cancel()
    completion?(result)
  }
}
