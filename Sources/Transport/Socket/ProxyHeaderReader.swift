package import SallyportWire

/// Reads the PROXY header at the start of a stream. Its owner enforces the timeout.
package final class ProxyHeaderReader: StreamDelegate {
  package typealias Completion = (Result<(header: ProxyHeader?, rest: [UInt8]), HandshakeFailure>) -> Void

  private let isRequired: Bool
  private var received: [UInt8] = []
  private var completion: Completion?

  private init(isRequired: Bool, completion: @escaping Completion) {
    self.isRequired = isRequired
    self.completion = completion
  }

  /// Starts reading. `completion` must give the stream a new delegate, or close it. Unless `isRequired`, a stream that
  /// starts with anything else succeeds without a header.
  package static func read(from stream: any Stream, isRequired: Bool, completion: @escaping Completion) {
    stream.delegate = ProxyHeaderReader(isRequired: isRequired, completion: completion)
  }

  package func streamReceived(_ bytes: Bytes) {
    received.append(bytes)
    do {
      guard let header = try ProxyHeader.parse(received) else { return }
      completion.take()?(.success((header, Array(received[header.length...]))))
    } catch {
      let failure = HandshakeFailure(.proxyHeader, "it is in proxy_protocol but sent no valid header")
      completion.take()?(isRequired ? .failure(failure) : .success((nil, received)))
    }
  }

  package func streamEnded(trailers: Fields?) {
    streamFailed(.closedEarly)
  }

  package func streamFailed(_ failure: StreamFailure) {
    completion.take()?(
      .failure(HandshakeFailure(received.isEmpty ? .probe : .closed, "it closed inside a PROXY header")))
  }

  package func streamBecameWritable() {}
}
