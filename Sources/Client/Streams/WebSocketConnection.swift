import FoundationEssentials
import SallyportCrypto
import SallyportWire

/// Runs the WebSocket protocol (RFC 6455) on an open connection. It reads by itself, so that pings are answered while
/// the app does other things, and stops while a message waits for the app.
@NetworkActor final class WebSocketConnection {
  private static let closeTimeout: Interval = .seconds(5)

  private(set) var closure: WebSocket.Closure?

  private let byteStream: AsyncByteStream
  private let job: Job
  private let attempt: RequestAttempt
  private let limit: Int
  private let changed = LoopCondition()
  private let timer = LoopTimer()
  private var pendingMessage: WebSocket.Message?
  private var partial: (isText: Bool, payload: [UInt8])?
  private var hasSentClose = false
  private var pingCount: UInt64 = 0
  private var answeredPing: UInt64 = 0

  init(on byteStream: AsyncByteStream, attempt: RequestAttempt, job: Job, limit: Int) {
    self.byteStream = byteStream
    self.attempt = attempt
    self.job = job
    self.limit = max(0, limit)
    job.atEnd { [changed, timer] in
      changed.notify()
      timer.cancel()
    }
    Task { await readUntilClosed() }
  }

  func send(_ opcode: WebSocketFrame.Opcode, _ payload: [UInt8]) async throws {
    try job.result?.get()
    if !hasSentClose { try await byteStream.waitUntilWritable() }
    guard !hasSentClose else { throw ClientError(.connectionTerminated, "the WebSocket is closed") }
    hasSentClose = opcode == .close
    // The frame is queued whole, so that no other frame comes between its bytes.
    byteStream.send(Data(WebSocketFrame(opcode: opcode, payload: payload).encoded(mask: randomBytes(count: 4))))
  }

  func receive() async throws -> WebSocket.Message? {
    try await changed.wait { pendingMessage != nil || job.result != nil }
    defer { changed.notify() }
    if let message = pendingMessage.take() { return message }
    try job.result?.get()
    return nil
  }

  func ping() async throws {
    pingCount += 1
    let number = pingCount
    try await send(.ping, Array("\(number)".utf8))
    try await changed.wait { answeredPing >= number || job.result != nil }
    try job.result?.get()
    guard answeredPing >= number else { throw ClientError(.connectionTerminated, "the WebSocket is closed") }
  }

  func close(code: UInt16, reason: String) async {
    guard job.result == nil else { return }
    timer.start(after: Self.closeTimeout) { [job] in job.end() }
    try? await send(.close, WebSocketFrame.closePayload(code: code, reason: reason))
    changed.notify()
    try? await changed.wait { job.result != nil }
  }

  private func readUntilClosed() async {
    var bytes: ArraySlice<UInt8> = []
    do {
      while closure == nil {
        if let frame = try WebSocketFrame.take(from: &bytes, sizeLimit: limit - (partial?.payload.count ?? 0)) {
          try await handle(frame)
        } else if let more = try await byteStream.read() {
          bytes += more
        } else {
          throw ClientError(.connectionTerminated, "the server ended the WebSocket without closing it")
        }
      }
      byteStream.finish()
      job.end()
    } catch let violation as WebSocketFrame.Violation {
      try? await send(.close, WebSocketFrame.closePayload(code: violation.code))
      byteStream.finish()
      job.end(
        with: ClientError(
          violation.code == 1009 ? .tooLarge : .httpProtocolError, "on the WebSocket, \(violation.problem)"))
    } catch {
      job.end(with: hasSentClose ? nil : error)
    }
  }

  private func handle(_ frame: WebSocketFrame) async throws {
    switch frame.opcode {
    case .ping: if !hasSentClose { try await send(.pong, frame.payload) }
    case .pong:
      answeredPing = max(answeredPing, min(pingCount, UInt64(String(decoding: frame.payload, as: UTF8.self)) ?? 0))
      changed.notify()
    case .close:
      guard frame.payload.count != 1, let reason = String(validating: frame.payload.dropFirst(2), as: UTF8.self) else {
        throw WebSocketFrame.Violation(code: 1002, problem: "the closing frame is malformed")
      }
      let code = frame.payload.isEmpty ? 1005 : UInt16(frame.payload[0]) << 8 | UInt16(frame.payload[1])
      // RFC 6455 §7.4, with the codes that IANA has added.
      guard frame.payload.isEmpty || [1000...1003, 1007...1014, 3000...4999].contains(where: { $0 ~= code }) else {
        throw WebSocketFrame.Violation(code: 1002, problem: "the closing frame has the reserved code \(code)")
      }
      closure = WebSocket.Closure(code: code, reason: reason)
      try? await send(.close, Array(frame.payload.prefix(2)))
    case .text, .binary, .continuation:
      guard (frame.opcode == .continuation) == (partial != nil) else {
        throw WebSocketFrame.Violation(code: 1002, problem: "the parts of a message are out of order")
      }
      if partial == nil { partial = (frame.opcode == .text, []) }
      partial?.payload += frame.payload
      if frame.isFinal, let (isText, payload) = partial.take() { try await deliver(payload, asText: isText) }
    }
  }

  private func deliver(_ payload: [UInt8], asText isText: Bool) async throws {
    guard
      let message: WebSocket.Message = isText
        ? String(validating: payload, as: UTF8.self).map({ .text($0) }) : .data(Data(payload))
    else { throw WebSocketFrame.Violation(code: 1007, problem: "a text message is not UTF-8") }
    try await changed.wait { pendingMessage == nil || hasSentClose || job.result != nil }
    attempt.deliveredCount += payload.count
    pendingMessage = pendingMessage ?? message
    changed.notify()
  }
}
