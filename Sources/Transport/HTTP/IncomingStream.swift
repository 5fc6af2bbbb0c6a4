package import SallyportWire

/// An exchange that a client began. Its request body is what the stream receives, and the response body what it sends.
package protocol IncomingStream: Stream {
  /// Sends a head: any number of interim ones, then one final one. `finish` ends the response, with or without a body.
  func respond(_ head: ResponseHead)

  /// Promises the client a response to `request`, and returns the stream to send it on, or nil if the client takes no
  /// push now.
  func push(_ request: RequestHead) -> (any IncomingStream)?

  /// Lets the response go before those of any priority on its connection. Call it before `respond`.
  func sendAheadOfOthers()
}

extension IncomingStream {
  package func push(_ request: RequestHead) -> (any IncomingStream)? { nil }

  package func sendAheadOfOthers() {}

  /// Sends a whole response, and closes the stream.
  package func sendResponse(_ head: consuming ResponseHead, to method: Method?, type: String, body: Bytes) {
    head.addMissingDate()
    head.fields.append("Content-Type", type)
    head.fields.append("X-Content-Type-Options", "nosniff")
    head.contentLength = body.count
    head.hasBody = method != .head
    respond(head)
    if head.hasBody { send(body) }
    finishAndClose()
  }

  package func sendResponse(_ head: consuming ResponseHead, to method: Method?, message: String) {
    let line = message + "\n"
    sendResponse(head, to: method, type: "text/plain; charset=utf-8", body: line.utf8Span.span)
  }
}
