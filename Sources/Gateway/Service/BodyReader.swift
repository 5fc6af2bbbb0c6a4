import SallyportTransport
import SallyportWire

extension Call {
  /// Reads the body as JSON. An empty one counts as `{}`.
  func read<Body: Decodable>(
    _: Body.Type, upTo limit: Int = 32 << 10, then proceed: @escaping (Body) throws(CallError) -> Void
  ) {
    readBytes(upTo: limit) { bytes in
      answerFailure { () throws(CallError) in try proceed(Body(json: bytes.isEmpty ? Array("{}".utf8) : bytes)) }
    }
  }

  func readBytes(upTo limit: Int, then proceed: @escaping ([UInt8]) -> Void) {
    guard contentLength ?? 0 <= limit else { return refuseBody(over: limit) }
    if fields.contains(.expect) { stream.respond(ResponseHead(status: 100)) }
    stream.delegate = BodyReader(for: self, limit: limit, completion: proceed)
  }

  fileprivate func refuseBody(over limit: Int) {
    let size = limit % 1024 == 0 ? "\(limit >> 10) KiB" : "\(limit) bytes"
    answerFailure { () throws(CallError) in throw CallError(413, "The body is larger than \(size).") }
  }
}

/// Gathers a body, within a size and a time.
private final class BodyReader: StreamDelegate, AlarmOwner {
  private static let patience: Interval = .seconds(30)

  private let call: Call
  private let limit: Int
  private let completion: ([UInt8]) -> Void
  private var body: ByteQueue
  private var alarm: Alarm = Alarm()

  init(for call: Call, limit: Int, completion: @escaping ([UInt8]) -> Void) {
    (self.call, self.limit, self.completion) = (call, limit, completion)
    body = ByteQueue(pool: call.loop.blocks)
    alarm.set(after: Self.patience, for: self, on: call.loop)
  }

  func streamReceived(_ bytes: Bytes) {
    guard body.count + bytes.count > limit else { return body.append(bytes) }
    stop()
    call.refuseBody(over: limit)
  }

  func streamEnded(trailers: Fields?) {
    stop()
    var whole: [UInt8] = []
    whole.append(body.bytes)
    completion(whole)
  }

  func streamFailed(_ failure: StreamFailure) {
    stop()
    call.answer(400, "The body broke off.")
  }

  func alarmRang() {
    stop()
    call.answer(408, "The body did not arrive in time.")
  }

  func streamBecameWritable() {}

  private func stop() {
    alarm.cancel(on: call.loop)
    call.stream.delegate = nil
  }
}
