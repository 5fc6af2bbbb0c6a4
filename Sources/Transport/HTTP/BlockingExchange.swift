package import SallyportWire

/// One HTTP/1.1 request on a connection of its own, for a command that has nothing else to do meanwhile.
package final class BlockingExchange: @unchecked Sendable {
  package struct Response: Sendable {
    package var status = 0
    package var body: [UInt8] = []
  }

  package enum Failure: Error, Sendable {
    case dial(DialFailure)
    case broken(StreamFailure)
    case timedOut
    case tooLarge
  }

  private let loop: EventLoop
  private let sizeLimit: Int
  private var timer = Timer()
  private var dial: Dial?
  private var stream: (any OutgoingStream)?
  private var response = Response()
  private var result: Result<Response, Failure>?

  /// Runs `loop` until the response is whole. `timeout` is for everything, from dialling to the last byte.
  package static func send(
    _ head: RequestHead, body: [UInt8], to address: SocketAddress, tls: TLSClientProfile?, timeout: Interval,
    sizeLimit: Int, on loop: EventLoop
  ) throws(Failure) -> Response {
    let exchange = BlockingExchange(sizeLimit: sizeLimit, on: loop)
    // It starts from inside the loop, whose clock is stale until it runs.
    loop.post { exchange.start(head, body: body, to: address, tls: tls, timeout: timeout) }
    while true {
      loop.run()
      if let result = exchange.result { return try result.get() }
    }
  }

  private init(sizeLimit: Int, on loop: EventLoop) {
    self.sizeLimit = sizeLimit
    self.loop = loop
  }

  private func start(
    _ head: RequestHead, body: [UInt8], to address: SocketAddress, tls: TLSClientProfile?, timeout: Interval
  ) {
    timer.set(after: timeout, for: self, on: loop)
    let route = Route(to: Endpoint(.address(address.address), port: address.port), tls: tls, httpProtocol: .http1)
    let limits = OutgoingLimits(headSize: 64 << 10, idleTimeout: timeout, idleConnections: 0)
    let dial = Dial(route, at: [address], offer: .current, limits: limits, on: loop)
    self.dial = dial
    dial.start { [self] outcome in
      switch outcome {
      case .failure(let failure): end(.failure(.dial(failure)))
      case .success(let established):
        let stream = HTTP1OutgoingConnection(over: established, limits: limits, on: loop).openStream()
        self.stream = stream
        stream.delegate = self
        stream.responseDelegate = self
        stream.request(head)
        if !body.isEmpty { stream.send(body.span) }
        stream.finish(trailers: nil)
      }
    }
  }

  private func end(_ outcome: Result<Response, Failure>) {
    guard result == nil else { return }
    result = outcome
    timer.cancel(on: loop)
    dial.take()?.cancel()
    stream.take()?.close()
    loop.stop()
  }
}

extension BlockingExchange: ResponseDelegate, StreamDelegate, TimerDelegate {
  package func received(_ head: consuming ResponseHead) { response.status = head.status }

  package func streamReceived(_ bytes: Bytes) {
    guard bytes.count <= sizeLimit - response.body.count else { return end(.failure(.tooLarge)) }
    response.body.append(bytes)
  }

  package func streamEnded(trailers: Fields?) { end(.success(response)) }
  package func streamFailed(_ failure: StreamFailure) { end(.failure(.broken(failure))) }
  package func timerFired() { end(.failure(.timedOut)) }
  package func responseBegan() {}
  package func streamBecameWritable() {}
}
