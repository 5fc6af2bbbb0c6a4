import FoundationEssentials
import SallyportDeviceProtocol

/// The lines of a response's body, which is fetched only as fast as they are taken.
///
/// A line ends in LF, CR or CRLF, and is given without its ending. Empty lines are given too, and so is a last line that
/// has no ending. The text is read as UTF-8: a byte order mark is dropped, and invalid bytes become U+FFFD.
public struct BodyLines: Sendable, AsyncSequence {
  /// An iterator over the lines. A task's body can have only one.
  public struct AsyncIterator: AsyncIteratorProtocol {
    private let lines: BodyLines
    private var splitter: LineSplitter
    private var hasBody = false
    private var hasEnded = false

    fileprivate init(_ lines: BodyLines) {
      self.lines = lines
      splitter = LineSplitter(maximumLength: lines.maximumLength)
    }

    /// Returns the next line, or nil at the end of the body.
    /// - Throws: A `ClientError`: `tooLarge` for a line over the limit, `bodyAlreadyRead` if another call has read from
    ///   the body, or the error with which the task failed.
    public mutating func next() async throws -> String? {
      do {
        return try await nextLine().map { String(decoding: $0, as: UTF8.self) }
      } catch is SizeLimitExceeded {
        let error = ClientError(.tooLarge, "a line is longer than \(lines.maximumLength) bytes")
        throw await lines.task.loader.job.fail(with: error)
      }
    }

    private mutating func nextLine() async throws -> ArraySlice<UInt8>? {
      if !hasBody { try await lines.task.loader.takeBody() }
      hasBody = true
      while !hasEnded {
        if let line = try splitter.next() { return line }
        if let chunk = try await lines.task.loader.read() { splitter.append(chunk) } else { hasEnded = true }
      }
      return splitter.finish()
    }
  }

  fileprivate let task: SessionTask
  fileprivate let maximumLength: Int

  /// Makes the iterator, whose first call starts the task if nothing else has.
  public func makeAsyncIterator() -> AsyncIterator {
    AsyncIterator(self)
  }
}

extension SessionTask {
  /// The body's lines, each of up to 16 MiB, whatever the response's status is.
  public var lines: BodyLines { lines(maximumLength: 16 << 20) }

  /// Returns the body's lines. One of more than `maximumLength` bytes fails the task.
  public func lines(maximumLength: Int) -> BodyLines {
    BodyLines(task: self, maximumLength: maximumLength)
  }
}
