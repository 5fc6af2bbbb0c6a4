import SallyportTransport
import SallyportWire

extension LocalRequest {
  /// The memory of all bodies that this process is reading.
  static let bodyShare = RequesterShares(capacity: 64 << 20)
  /// What a body counts for before its first byte, for the request that waits for it.
  private static let bodyOverhead = 4 << 10

  /// Reads the body as JSON. An empty one counts as `{}`.
  func read<Body: Decodable>(
    _: Body.Type, upTo limit: Int = 32 << 10, then proceed: @escaping (Body) throws(LocalRequestError) -> Void
  ) {
    readBytes(upTo: limit) { bytes in
      catchingErrors { () throws(LocalRequestError) in
        try proceed(Body(json: bytes.isEmpty ? Array("{}".utf8) : bytes))
      }
    }
  }

  /// Reads the whole body. If it is too large, too slow, cut off or over its sender's share of memory, this responds
  /// with an error and does not proceed.
  func readBytes(upTo limit: Int, then proceed: @escaping ([UInt8]) -> Void) {
    guard contentLength ?? 0 <= limit else { return refuseBody(over: limit) }
    guard let lease = Self.bodyShare.lease(Self.bodyOverhead, for: requester) else { return fail(with: .tooManyBodies) }
    if fields.contains(.expect) { stream.respond(ResponseHead(status: 100)) }
    stream.delegate = BodyReader(for: self, limit: limit, lease: lease, completion: proceed)
  }

  fileprivate func refuseBody(over limit: Int) {
    let size = limit % 1024 == 0 ? "\(limit >> 10) KiB" : "\(limit) bytes"
    fail(with: LocalRequestError(413, "The body is larger than \(size)."))
  }
}

extension LocalRequestError {
  fileprivate static var tooManyBodies: LocalRequestError {
    LocalRequestError(503, "Too many bodies are being sent at once.", header: ("Retry-After", "5"))
  }
}

/// Collects a request's body, within a size limit, a share of memory and a timeout.
private final class BodyReader: StreamDelegate, TimerDelegate {
  private static let timeout: Interval = .seconds(30)

  private let request: LocalRequest
  private let limit: Int
  private let completion: ([UInt8]) -> Void
  private let lease: RequesterShares.Lease
  private var body: [UInt8] = []
  private var timer = Timer()

  init(for request: LocalRequest, limit: Int, lease: RequesterShares.Lease, completion: @escaping ([UInt8]) -> Void) {
    self.request = request
    self.limit = limit
    self.completion = completion
    self.lease = lease
    timer.set(after: Self.timeout, for: self, on: request.loop)
  }

  func streamReceived(_ bytes: Bytes) {
    let isWithinLimit = body.count + bytes.count <= limit
    if isWithinLimit, lease.grow(by: bytes.count) { return body.append(bytes) }
    stop()
    if isWithinLimit { request.fail(with: .tooManyBodies) } else { request.refuseBody(over: limit) }
  }

  func streamEnded(trailers: Fields?) {
    stop()
    completion(body)
  }

  func streamFailed(_ failure: StreamFailure) {
    stop()
    request.respond(400, "The body broke off.")
  }

  func timerFired() {
    stop()
    request.respond(408, "The body did not arrive in time.")
  }

  func streamBecameWritable() {}

  private func stop() {
    timer.cancel(on: request.loop)
    request.stream.delegate = nil
  }
}
