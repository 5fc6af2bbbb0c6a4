import SallyportTransport

extension Socket {
  /// Sends a 400 to a client that sent HTTP where TLS was due, and would not understand an alert.
  package func sendPlaintextRefusal(listenerName listener: String) {
    let message = "This port speaks TLS: give the \(listener)'s URL as https://, not http://.\n"
    let response =
      "HTTP/1.1 400 Bad Request (the \(listener) URL must start with https://)\r\nContent-Type: text/plain\r\n"
      + "Content-Length: \(message.utf8.count)\r\nConnection: close\r\n\r\n\(message)"
    send(response.utf8Span.span)
  }
}
