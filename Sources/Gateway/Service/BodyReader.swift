import SallyportTransport
import SallyportWire

extension Call {
  /// Reads the body as JSON. An empty one counts as `{}`.
  func read<Body: Decodable>(
    _: Body.Type, upTo limit: Int = 32 << 10, then proceed: @escaping (Body) throws(CallError) -> Void
  ) {
    if fields.contains(.expect) { stream.respond(ResponseHead(status: 100)) }
    stream.delegate = BodyReader(for: self, limit: limit) { bytes in
      answerFailure { () throws(CallError) in try proceed(Body(json: bytes.isEmpty ? Array("{}".utf8) : bytes)) }
    }
  }
}

/// Gathers a body, within a size and a time.
private final class BodyReader: StreamDelegate, AlarmOwner {
  private static let patience: Interval = .seconds(30)

  private let call: Call
  private let limit: Int
  private let completion: ([UInt8]) -> Void
  private var body: [UInt8] = []
  private var alarm: Alarm = Alarm()

  init(for call: Call, limit: Int, completion: @escaping ([UInt8]) -> Void) {
    (self.call, self.limit, self.completion) = (call, limit, completion)
    alarm.set(after: Self.patience, for: self, on: call.loop)
  }

  func streamReceived(_ bytes: Bytes) {
    guard body.count + bytes.count > limit else { return body.append(bytes) }
    stop()
    call.answer(413, "The body is larger than \(limit >> 10) KiB.")
  }

  func streamEnded(trailers: Fields?) {
    stop()
    completion(body)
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
