import SallyportWire

/// How to speak to another proxy. Pools tell parents apart by identity.
package final class ParentProxy: Hashable, Sendable {
  /// Nil for plaintext.
  package let tls: TLSClientProfile?
  private let authorization: String?

  package init(tls: TLSClientProfile?, authorization: String?) {
    self.tls = tls
    self.authorization = authorization
  }

  package func isSpokenTo(like other: ParentProxy) -> Bool {
    authorization == other.authorization && (tls == nil) == (other.tls == nil)
  }

  func authorize(_ request: consuming RequestHead) -> RequestHead {
    if let authorization { request.fields.append("Proxy-Authorization", authorization) }
    return request
  }

  package static func == (left: ParentProxy, right: ParentProxy) -> Bool { left === right }

  package func hash(into hasher: inout Hasher) {
    hasher.combine(ObjectIdentifier(self))
  }
}

/// Waits for a parent's answer to CONNECT. The exchange's stream then is the tunnel, early bytes and all.
final class ParentTunnel: ResponseDelegate, StreamDelegate {
  typealias Completion = (Result<any Stream, DialFailure>) -> Void

  private let stream: any OutgoingStream
  private let completion: Completion

  private init(_ stream: any OutgoingStream, completion: @escaping Completion) {
    self.stream = stream
    self.completion = completion
  }

  /// Gives the stream, which the caller closes to give up, and after a failure.
  static func open(
    to server: Endpoint, through parent: ParentProxy, over link: EstablishedConnection, limits: OutgoingLimits,
    on loop: EventLoop,
    completion: @escaping Completion
  ) -> any Stream {
    let stream = HTTP1OutgoingConnection(over: link, to: parent, limits: limits, on: loop).openStream()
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
