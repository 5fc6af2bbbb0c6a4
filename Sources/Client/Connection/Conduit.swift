package import FoundationEssentials
package import SallyportTransport
package import SallyportWire

/// A stream for async code. It reads ahead only so far, and a write waits until the stream can take it.
@Network package class Conduit: @Network StreamDelegate, BodySource {
  private static let readAhead = 256 << 10
  private static let writeSize = 64 << 10
  private static let historyLimit = 256 << 10

  package var onFailure: (() -> Void)?
  package private(set) var trailers: Fields?
  package private(set) var failure: ClientError?

  let signal = Signal()
  private(set) var receivedCount = 0
  private(set) var sentCount = 0
  private(set) var hasEnded = false
  private var stream: (any Stream)?
  private var inbox = Data()
  /// What has been read so far, while `rewind` can give it again.
  private var history: Data?

  package init(_ stream: any Stream) {
    self.stream = stream
    stream.delegate = self
  }

  package func read() async throws -> Data? {
    try await signal.wait { !inbox.isEmpty || hasEnded || failure != nil }
    // A reader that was cancelled must not take what is meant for the one after it.
    guard !Task.isCancelled else { throw ClientError.cancelled }
    guard inbox.isEmpty else {
      defer { inbox = Data() }
      if inbox.count > Self.historyLimit - (history?.count ?? 0) { history = nil }
      history?.append(inbox)
      stream?.resumeReading()
      return inbox
    }
    if let failure, !hasEnded { throw failure }
    return nil
  }

  /// Whether all that has been read is kept. It stops being so after 256 KiB.
  var canRewind: Bool { history != nil }

  func keepHistory(_ isKept: Bool) {
    history = isKept ? Data() : nil
  }

  /// Makes `read` start again from the beginning, if it `canRewind`.
  func rewind() {
    guard let history else { return }
    inbox = history + inbox
    self.history = Data()
  }

  /// For a request whose body has ended, and whose stream now carries another protocol.
  func reopenAfterSwitch() {
    hasEnded = false
    trailers = nil
  }

  package func write(_ data: Data) async throws {
    for start in stride(from: data.startIndex, to: data.endIndex, by: Self.writeSize) {
      try await waitUntilWritable()
      send(data[start..<min(start + Self.writeSize, data.endIndex)])
    }
  }

  func waitUntilWritable() async throws {
    try await signal.wait { stream?.isWritable == true || failure != nil }
    if let failure { throw failure }
  }

  /// Queues it whole, whether or not the stream can take it.
  func send(_ data: Data) {
    data.withUnsafeBytes { stream?.send(Bytes(_unsafeBytes: $0)) }
    sentCount += data.count
  }

  package func finish(trailers: Fields? = nil) {
    stream?.finish(trailers: trailers)
  }

  package func close() {
    onFailure = nil
    inbox = Data()
    hasEnded = false
    failure = failure ?? ClientError(.cancelled, "the stream was closed")
    stream.take()?.close()
    signal.notify()
  }

  /// From now on, closing after `finish` waits for the peer, so that nothing which is queued gets lost.
  func lingerAtClose() {
    stream = stream.map { LingeringStream($0) }
  }

  /// Gives the stream to a layer that speaks first, such as TLS.
  func surrender() throws(ClientError) -> any Stream {
    guard failure == nil, !hasEnded, inbox.isEmpty, let stream = stream.take() else {
      let problem =
        inbox.isEmpty ? ClientError(.closedEarly) : ClientError(.tlsProtocolError, "the server does not speak TLS")
      defer { close() }
      throw failure ?? problem
    }
    close()
    return stream
  }

  package func streamReceived(_ bytes: Bytes) {
    bytes.withUnsafeBufferPointer { inbox.append($0) }
    receivedCount += bytes.count
    if inbox.count >= Self.readAhead { stream?.pauseReading() }
    signal.notify()
  }

  package func streamEnded(trailers: Fields?) {
    hasEnded = true
    self.trailers = trailers
    signal.notify()
  }

  package func streamBecameWritable() {
    signal.notify()
  }

  package func streamFailed(_ failure: StreamFailure) {
    self.failure = self.failure ?? ClientError(failure)
    signal.notify()
    onFailure.take()?()
  }
}
