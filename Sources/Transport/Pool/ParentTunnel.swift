import SallyportWire

/// A CONNECT to a parent proxy, while it waits for the response. The exchange's stream then becomes the tunnel, with
/// any bytes that arrived early.
final class ParentTunnel: ResponseDelegate, StreamDelegate {
  typealias Completion = (Result<any Stream, DialFailure>) -> Void

  private let stream: any OutgoingStream
  private let completion: Completion

  private init(_ stream: any OutgoingStream, completion: @escaping Completion) {
    self.stream = stream
    self.completion = completion
  }

  /// Sends the CONNECT and returns its stream. The caller closes that to give up, and after a failure.
  static func open(
    to server: Endpoint, through parent: ParentProxy, over established: EstablishedConnection, limits: OutgoingLimits,
    on loop: EventLoop,
    completion: @escaping Completion
  ) -> any Stream {
    let stream = HTTP1OutgoingConnection(over: established, to: parent, limits: limits, on: loop).openStream()
    let tunnel = ParentTunnel(stream, completion: completion)
    stream.delegate = tunnel
    stream.responseDelegate = tunnel

    var request = RequestHead()
    let authority = server.description
    request.method = .connect
    request.authorityRange = request.fields.store(authority.utf8Span.span)
    stream.request(request)
    return stream
  }

  func received(_ head: consuming ResponseHead) {
    guard !head.isInterim else { return }
    stream.delegate = nil
    stream.responseDelegate = nil
    completion(head.isSuccess ? .success(stream) : .failure(.refusedByParent(head.status)))
  }

  func streamFailed(_ failure: StreamFailure) {
    completion(.failure(.brokenParent(failure)))
  }

  func responseBegan() {}
  func streamReceived(_ bytes: Bytes) {}
  func streamEnded(trailers: Fields?) {}
  func streamBecameWritable() {}
}
