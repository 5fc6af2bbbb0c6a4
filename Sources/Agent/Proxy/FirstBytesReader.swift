import SallyportClient
import SallyportTransport
import SallyportWire

/// Waits for a caller's first bytes, which tell SOCKS from HTTP. It closes a connection that stays silent.
@NetworkActor final class FirstBytesReader: @NetworkActor StreamDelegate {
  private let socket: Socket
  private let timer = LoopTimer()
  private var completion: ((_ firstByte: UInt8?) -> Void)?

  /// Becomes the socket's delegate. `completion` must give the socket another, which then gets the bytes.
  init(of socket: Socket, timeout: Interval, completion: @escaping (_ firstByte: UInt8?) -> Void) {
    self.socket = socket
    self.completion = completion
    socket.delegate = self
    timer.start(after: timeout, action: close)
  }

  /// Calls the completion now, without a byte.
  func stopWaiting() {
    timer.cancel()
    completion.take()?(nil)
  }

  func streamReceived(_ bytes: Bytes) {
    guard !bytes.isEmpty, let completion = completion.take() else { return }
    timer.cancel()
    completion(bytes[0])
    socket.delegate?.streamReceived(bytes)
  }

  func streamEnded(trailers _: Fields?) { close() }
  func streamFailed(_: StreamFailure) { close() }
  func streamBecameWritable() {}

  private func close() {
    timer.cancel()
    completion = nil
    socket.finishAndClose()
  }
}
