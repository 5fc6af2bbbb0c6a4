import SallyportTransport
import SallyportWire

extension LocalRequest {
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

  /// Reads the whole body. If it is too large, too slow or cut off, this responds with an error and does not proceed.
  func readBytes(upTo limit: Int, then proceed: @escaping ([UInt8]) -> Void) {
    guard contentLength ?? 0 <= limit else { return refuseBody(over: limit) }
    if fields.contains(.expect) { stream.respond(ResponseHead(status: 100)) }
    stream.delegate = BodyReader(for: self, limit: limit, completion: proceed)
  }

  fileprivate func refuseBody(over limit: Int) {
    let size = limit % 1024 == 0 ? "\(limit >> 10) KiB" : "\(limit) bytes"
    fail(with: LocalRequestError(413, "The body is larger than \(size)."))
  }
}

/// Collects a request's body, within a size limit and a timeout.
private final class BodyReader: StreamDelegate, TimerDelegate {
  private static let timeout: Interval = .seconds(30)

  private let request: LocalRequest
  private let limit: Int
  private let completion: ([UInt8]) -> Void
  private var body: ByteQueue
  private var timer = Timer()

  init(for request: LocalRequest, limit: Int, completion: @escaping ([UInt8]) -> Void) {
    self.request = request
    self.limit = limit
    self.completion = completion
    body = ByteQueue(pool: request.loop.blocks)
    timer.set(after: Self.timeout, for: self, on: request.loop)
  }

  func streamReceived(_ bytes: Bytes) {
    guard body.count + bytes.count > limit else { return body.append(bytes) }
    stop()
    request.refuseBody(over: limit)
  }

  func streamEnded(trailers: Fields?) {
    stop()
    var whole: [UInt8] = []
    whole.append(body.bytes)
    completion(whole)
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
