package import SallyportMetrics
package import SallyportTransport
package import SallyportWire

/// One request and its response, or one tunnel, with the dates at which they passed each stage.
@NetworkActor package final class ClientExchange: AsyncByteStream, @NetworkActor ResponseDelegate {
  package var onInterim: ((ResponseHead) -> Void)?
  /// A handler that takes over a pushed response. Without it, pushes are cancelled.
  var onPush: ((RequestHead, ClientExchange) -> Void)?
  /// A handler that is called once with the head, before the task that waits for the response resumes.
  var onHead: ((ClientExchange) -> Void)?
  var onClose: (() -> Void)?
  /// A handler that is called if the server requires HTTP/1.1, before the task that waits for the response sees the
  /// failure.
  var onHTTP1Required: (() -> Void)?

  package let details: ConnectionDetails
  /// Whether the connection had been used or left idle before, so that the peer may have closed it unnoticed.
  let mayBeStale: Bool
  let requestStart: Instant = .now
  private(set) var requestEnd: Instant?
  private(set) var responseStart: Instant?
  private(set) var responseEnd: Instant?
  package private(set) var head: ResponseHead?

  private let stream: any OutgoingStream

  init(_ stream: any OutgoingStream, mayBeStale: Bool) {
    self.stream = stream
    self.mayBeStale = mayBeStale
    details = stream.connectionDetails
    super.init(stream)
    stream.responseDelegate = self
  }

  package var wireCounts: ByteCounts { stream.wireCounts }
  var mayBeCutShort: Bool { stream.mayBeCutShort && head?.status != 101 }

  func start(with request: RequestHead) {
    stream.request(request)
    guard !request.hasBody else { return }
    if request.method == .connect || request.upgrade != nil {
      requestEnd = .now
      lingerAtClose()
    } else {
      finish()
    }
  }

  package func response() async throws -> ResponseHead {
    try await changed.wait { head != nil || failure != nil }
    guard let head else { throw failure ?? .cancelled }
    return head
  }

  package override func finish(trailers: Fields? = nil) {
    requestEnd = requestEnd ?? .now
    super.finish(trailers: trailers)
  }

  package override func close() {
    onInterim = nil
    onPush = nil
    stream.responseDelegate = nil
    super.close()
    onClose.take()?()
  }

  package override func streamEnded(trailers: Fields?) {
    responseEnd = .now
    super.streamEnded(trailers: trailers)
  }

  package override func streamFailed(_ failure: StreamFailure) {
    if case .requiresHTTP1 = failure { onHTTP1Required.take()?() }
    super.streamFailed(failure)
  }

  package func responseBegan() {
    responseStart = .now
  }

  package func received(_ head: consuming ResponseHead) {
    if head.isInterim { return onInterim?(head) ?? () }
    self.head = head
    onHead.take()?(self)
    changed.notify()
  }

  package func received(promise: consuming RequestHead, on stream: any OutgoingStream) {
    guard let onPush else { return stream.close() }
    let pushed = ClientExchange(stream, mayBeStale: true)
    pushed.requestEnd = pushed.requestStart
    onPush(promise, pushed)
  }
}
