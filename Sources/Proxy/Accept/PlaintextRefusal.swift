import SallyportTransport

extension Socket {
  /// For a client that spoke HTTP where TLS was due, and would make nothing of an alert.
  package func sendRefusalOfPlaintext(urlOf listener: String) {
    let sentence = "This port speaks TLS: give the \(listener)'s URL as https://, not http://.\n"
    let answer =
      "HTTP/1.1 400 Bad Request (the \(listener) URL must start with https://)\r\nContent-Type: text/plain\r\n"
      + "Content-Length: \(sentence.utf8.count)\r\nConnection: close\r\n\r\n\(sentence)"
    send(answer.utf8Span.span)
  }
}
