import Foundation
import FoundationNetworking
import SallyportClient
import Synchronization

/// The body of an upload as `InputStream`s: the request's own, and then a new one from the delegate each time.
final class StreamSource: @unchecked Sendable {
  /// It is read by one thread at a time.
  private struct Opened: @unchecked Sendable {
    private static let pieceSize = 64 << 10

    let stream: InputStream

    func read() throws -> Data? {
      if stream.streamStatus == .notOpen { stream.open() }
      var piece = [UInt8](repeating: 0, count: Self.pieceSize)
      let count = stream.read(&piece, maxLength: piece.count)
      guard count >= 0 else { throw stream.streamError ?? URLError(.cannotOpenFile, "the body's stream can't be read") }
      if count == 0 { stream.close() }
      return count == 0 ? nil : Data(piece[..<count])
    }
  }

  private let unused: Mutex<Opened?>
  private let task: URLSessionTask
  private let session: URLSession

  init(_ first: InputStream?, of task: URLSessionTask, in session: URLSession) {
    unused = Mutex(first.map(Opened.init))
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

  private func next() async throws -> Opened {
    if let first = unused.withLock({ $0.take() }) { return first }
    let fresh: Opened? = await withCheckedContinuation { done in
      guard let delegate = task.delegate else { return done.resume(returning: nil) }
      session.delegateQueue.addOperation { [task, session] in
        delegate.urlSession(session, task: task, needNewBodyStream: { done.resume(returning: $0.map(Opened.init)) })
      }
    }
    guard let fresh else { throw URLError(.requestBodyStreamExhausted, "the delegate gave no new stream for the body") }
    return fresh
  }
}
