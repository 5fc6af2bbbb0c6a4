package import SallyportWire

/// Reads a client's first bytes until their protocol is known, and keeps them for whoever then serves the stream. Its
/// owner enforces the timeout.
package final class PrefaceReader: StreamDelegate {
  private let stream: any Stream
  private var scanner = PrefaceScanner()
  private var received: ByteQueue
  private var onPreface: ((Preface) -> Void)?
  private var onClose: ((_ hasSentBytes: Bool) -> Void)?

  /// Becomes the stream's delegate.
  ///
  /// - Parameters:
  ///   - stream: The stream from the client.
  ///   - loop: The stream's loop.
  ///   - onPreface: Called once. The stream is paused from then until `takeBytes`.
  ///   - onClose: Called if the client leaves before `takeBytes`. It must close the stream.
  package init(
    of stream: any Stream, on loop: EventLoop, onPreface: @escaping (Preface) -> Void,
    onClose: @escaping (_ hasSentBytes: Bool) -> Void
  ) {
    self.stream = stream
    self.onPreface = onPreface
    self.onClose = onClose
    received = ByteQueue(pool: loop.blocks)
    stream.delegate = self
  }

  package var bufferedBytes: Int { received.capacity }

  /// Resumes the stream, and returns what has been read. The caller gives the stream a new delegate, and that the bytes.
  package func takeBytes() -> [UInt8] {
    let bytes = Array(received.bytes)
    cancel()
    stream.resumeReading()
    return bytes
  }

  /// Lets go of the bytes and the callbacks.
  package func cancel() {
    received.removeAll()
    onPreface = nil
    onClose = nil
  }

  package func streamReceived(_ bytes: Bytes) {
    received.append(bytes)
    guard onPreface != nil, let preface = scanner.scan(received.bytes) else { return }
    stream.pauseReading()
    onPreface.take()?(preface)
  }

  package func streamEnded(trailers: Fields?) {
    streamFailed(.closedEarly)
  }

  package func streamFailed(_ failure: StreamFailure) {
    onClose.take()?(!received.isEmpty)
  }

  package func streamBecameWritable() {}
}
