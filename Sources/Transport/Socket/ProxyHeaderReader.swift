package import SallyportWire

/// Reads the PROXY header at the start of a stream. Its owner keeps the time limit.
package final class ProxyHeaderReader: StreamDelegate {
  package typealias Completion = (Result<(header: ProxyHeader, rest: [UInt8]), HandshakeFailure>) -> Void

  private var received: [UInt8] = []
  private var completion: Completion?

  private init(completion: @escaping Completion) {
    self.completion = completion
  }

  /// `completion` gives the stream a new delegate, or closes it.
  package static func read(from stream: any Stream, completion: @escaping Completion) {
    stream.delegate = ProxyHeaderReader(completion: completion)
  }

  package func streamReceived(_ bytes: Bytes) {
    received.append(bytes)
    do {
      guard let header = try ProxyHeader.parse(received) else { return }
      completion.take()?(.success((header, Array(received[header.length...]))))
    } catch {
      completion.take()?(.failure(HandshakeFailure(.proxyHeader, "it is in proxy_protocol but sent no valid header")))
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
