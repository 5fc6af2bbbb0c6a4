package import FoundationEssentials
package import SallyportTransport
package import SallyportWire

/// An async interface to a `Stream`. It reads ahead only up to a limit, and a write waits until the stream is writable.
@NetworkActor package class AsyncByteStream: @NetworkActor StreamDelegate, BodySource {
  private static let readAhead = 256 << 10
  private static let writeSize = 64 << 10
  private static let historyLimit = 256 << 10

  package var onFailure: (() -> Void)?
  package private(set) var trailers: Fields?
  package private(set) var failure: ClientError?

  let changed = LoopCondition()
  private(set) var receivedCount = 0
  package private(set) var sentCount = 0
  private(set) var hasEnded = false
  private var stream: (any Stream)?
  private var readBuffer = Data()
  /// The size of the last chunk. The next one gets that much room at once, since growing would copy it several times.
  private var lastChunkSize = 0
  /// The bytes that have been read so far, for as long as `rewind` can replay them.
  private var history: Data?

  package init(_ stream: any Stream) {
    self.stream = stream
    stream.delegate = self
  }

  package func read() async throws -> Data? {
    try await changed.wait { !readBuffer.isEmpty || hasEnded || failure != nil }
    // A reader that was cancelled must not take what is meant for the one after it.
    guard !Task.isCancelled else { throw ClientError.cancelled }
    guard readBuffer.isEmpty else {
      defer { readBuffer = Data() }
      lastChunkSize = readBuffer.count
      if readBuffer.count > Self.historyLimit - (history?.count ?? 0) { history = nil }
      history?.append(readBuffer)
      stream?.resumeReading()
      return readBuffer
    }
    if let failure, !hasEnded { throw failure }
    return nil
  }

  /// Puts bytes back, for the next `read`.
  package func unread(_ data: Data) {
    readBuffer = data + readBuffer
  }

  /// Whether all that has been read is kept. It stops being so after 256 KiB.
  var canRewind: Bool { history != nil }

  package func keepHistory(_ isKept: Bool) {
    history = isKept ? Data() : nil
  }

  /// Makes `read` start again from the beginning, if it `canRewind`.
  package func rewind() {
    guard let history else { return }
    readBuffer = history + readBuffer
    self.history = Data()
  }

  /// Lets reading continue after an upgrade, when the request's body has ended and its stream carries another protocol.
  package func reopenAfterSwitch() {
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
    try await changed.wait { stream?.isWritable == true || failure != nil }
    if let failure { throw failure }
  }

  /// Queues all of the data, whether or not the stream is writable.
  package func send(_ data: Data) {
    data.withUnsafeBytes { stream?.send(Bytes(_unsafeBytes: $0)) }
    sentCount += data.count
  }

  package func finish(trailers: Fields? = nil) {
    stream?.finish(trailers: trailers)
  }

  package func close() {
    onFailure = nil
    readBuffer = Data()
    hasEnded = false
    failure = failure ?? ClientError(.cancelled, "the stream was closed")
    stream.take()?.close()
    changed.notify()
  }

  /// Makes a close after `finish` wait for the peer, so that nothing which is queued gets lost.
  func lingerAtClose() {
    stream = stream.map { LingeringStream($0) }
  }

  /// Detaches the stream, for a layer that speaks first, such as TLS.
  func detach() throws(ClientError) -> any Stream {
    guard failure == nil, !hasEnded, readBuffer.isEmpty, let stream = stream.take() else {
      let problem =
        readBuffer.isEmpty ? ClientError(.closedEarly) : ClientError(.tlsProtocolError, "the server does not speak TLS")
      defer { close() }
      throw failure ?? problem
    }
    close()
    return stream
  }

  package func streamReceived(_ bytes: Bytes) {
    if readBuffer.isEmpty, lastChunkSize > bytes.count { readBuffer.reserveCapacity(lastChunkSize) }
    bytes.withUnsafeBufferPointer { readBuffer.append($0) }
    receivedCount += bytes.count
    if readBuffer.count >= Self.readAhead { stream?.pauseReading() }
    changed.notify()
  }

  package func streamEnded(trailers: Fields?) {
    hasEnded = true
    self.trailers = trailers
    changed.notify()
  }

  package func streamBecameWritable() {
    changed.notify()
  }

  package func streamFailed(_ failure: StreamFailure) {
    self.failure = self.failure ?? ClientError(failure)
    changed.notify()
    onFailure.take()?()
  }
}
