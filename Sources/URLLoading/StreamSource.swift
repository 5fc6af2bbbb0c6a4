import Foundation
import FoundationNetworking
import SallyportClient
import Synchronization

/// The body of an upload as `InputStream`s: the request's own, and then a new one from the delegate each time.
final class StreamSource: @unchecked Sendable {
  /// An input stream, which one thread reads at a time.
  private struct OpenStream: @unchecked Sendable {
    private static let chunkSize = 64 << 10

    let stream: InputStream

    func read() throws -> Data? {
      if stream.streamStatus == .notOpen { stream.open() }
      var chunk = [UInt8](repeating: 0, count: Self.chunkSize)
      let count = stream.read(&chunk, maxLength: chunk.count)
      guard count >= 0 else { throw stream.streamError ?? URLError(.cannotOpenFile, "the body's stream can't be read") }
      if count == 0 { stream.close() }
      return count == 0 ? nil : Data(chunk[..<count])
    }
  }

  private let unused: Mutex<OpenStream?>
  private let task: URLSessionTask
  private let session: URLSession

  init(_ first: InputStream?, of task: URLSessionTask, in session: URLSession) {
    unused = Mutex(first.map(OpenStream.init))
    self.task = task
    self.session = session
  }

  @Sendable func chunks() -> AsyncThrowingStream<Data, any Error> {
    let opening = Task { try await next() }
    return AsyncThrowingStream {
      let opened = try await opening.value
      return try await blocking { try opened.read() }
    }
  }

  private func next() async throws -> OpenStream {
    if let first = unused.withLock({ $0.take() }) { return first }
    let fresh: OpenStream? = await withCheckedContinuation { done in
      guard let delegate = task.delegate else { return done.resume(returning: nil) }
      session.delegateQueue.addOperation { [task, session] in
        delegate.urlSession(session, task: task, needNewBodyStream: { done.resume(returning: $0.map(OpenStream.init)) })
      }
    }
    guard let fresh else { throw URLError(.requestBodyStreamExhausted, "the delegate gave no new stream for the body") }
    return fresh
  }
}
