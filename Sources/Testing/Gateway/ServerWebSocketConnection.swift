import FoundationEssentials
import SallyportClient

/// Runs the server's side of the WebSocket protocol on an exchange. Its peer is always this library, which sends each
/// message as one frame.
@NetworkActor final class ServerWebSocketConnection {
  private let exchange: SimulatedExchange
  private let changed = LoopCondition()
  private var messages: ArraySlice<WebSocket.Message> = []
  private var hasSentClose = false
  private var hasEnded = false

  init(on exchange: SimulatedExchange) {
    self.exchange = exchange
  }

  /// Reads frames until the client closes the WebSocket or the exchange ends.
  func readUntilClosed() async throws {
    defer {
      hasEnded = true
      changed.notify()
    }
    var bytes: ArraySlice<UInt8> = []
    while let more = try await exchange.read() {
      bytes += more
      while let frame = try WebSocketFrame.take(from: &bytes, sizeLimit: .max, isMasked: true) {
        switch frame.opcode {
        case .text: messages.append(.text(String(decoding: frame.payload, as: UTF8.self)))
        case .binary: messages.append(.data(Data(frame.payload)))
        case .ping: try await send(.pong, frame.payload)
        case .close: return try await send(.close, frame.payload)
        case .pong, .continuation: break
        }
        changed.notify()
      }
    }
  }

  func send(_ opcode: WebSocketFrame.Opcode, _ payload: [UInt8]) async throws {
    guard !hasSentClose else { return }
    hasSentClose = opcode == .close
    try await exchange.write(Data(WebSocketFrame(opcode: opcode, payload: payload).encoded(mask: nil)))
  }

  func receive() async -> WebSocket.Message? {
    try? await changed.wait { !messages.isEmpty || hasEnded }
    return messages.popFirst()
  }

  func close(code: UInt16, reason: String) async {
    try? await send(.close, WebSocketFrame.closePayload(code: code, reason: reason))
  }
}
