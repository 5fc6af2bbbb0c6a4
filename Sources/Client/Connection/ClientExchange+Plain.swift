import SallyportTransport
package import SallyportWire

extension ClientExchange {
  /// Starts a request or a CONNECT over plain HTTP/1.1, on a connection of its own.
  package static func start(_ head: RequestHead, at server: Endpoint) async throws -> ClientExchange {
    do {
      let established = try await ConnectAttempt().connect(along: Route(to: server, tls: nil, httpProtocol: .http1))
      let connection = try await ServerConnection.startHTTP(over: established)
      let exchange = ClientExchange(connection.openStream(), mayBeStale: false)
      exchange.onClose = connection.retire
      exchange.start(with: head)
      return exchange
    } catch {
      throw ClientError(reaching: server, error)
    }
  }
}
