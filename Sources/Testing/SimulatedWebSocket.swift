public import SallyportClient

/// The server's end of a WebSocket that an app has opened in a simulation. It answers pings by itself.
public final class SimulatedWebSocket: Sendable {
  /// The request that opened the WebSocket. Its URL has `https` or `http` in place of `wss` or `ws`.
  public let request: SimulatedRequest
  private let connection: ServerWebSocketConnection

  init(_ connection: ServerWebSocketConnection, openedBy request: SimulatedRequest) {
    self.connection = connection
    self.request = request
  }

  /// Sends a message to the app.
  /// - Throws: `ClientError` with the code `cancelled` if the connection ends while the app takes no more.
  public func send(_ message: WebSocket.Message) async throws {
    switch message {
    case .text(let text): try await connection.send(.text, Array(text.utf8))
    case .data(let data): try await connection.send(.binary, Array(data))
    }
  }

  /// Returns the app's next message, or nil once the WebSocket has ended.
  public func receive() async -> WebSocket.Message? {
    await connection.receive()
  }

  /// Closes the WebSocket, with the code and reason that the app then finds in its `closure`.
  public func close(code: UInt16 = 1000, reason: String = "") async {
    await connection.close(code: code, reason: reason)
  }
}
