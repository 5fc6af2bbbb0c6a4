extension Stream {
  /// Speaks the server's side of HTTP on this stream, which keeps the connection alive.
  package func serve(http2: Bool, with handler: any RequestHandler, limits: IncomingLimits, on loop: EventLoop)
    -> any IncomingConnection
  {
    http2
      ? HTTP2IncomingConnection(over: self, limits: limits, handler: handler, on: loop)
      : HTTP1IncomingConnection(over: self, limits: limits, handler: handler, on: loop)
  }
}
