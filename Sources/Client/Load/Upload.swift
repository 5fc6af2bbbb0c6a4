import FoundationEssentials
import SallyportTransport
import SallyportWire

/// Sends one request's body while its response is awaited, since a server may answer before it has read it all.
@NetworkActor struct Upload {
  private nonisolated static let chunkSize = 256 << 10

  private let length: Int?
  private let chunks: AsyncThrowingStream<Data, any Error>
  private let trailers: (@Sendable () async throws -> HeaderFields)?
  private let job: Job

  init?(_ request: Request, for job: Job) async throws {
    self.job = job
    trailers = request.trailers
    switch request.body {
    case nil: return nil
    case .data(let data):
      length = data.count
      chunks = AsyncThrowingStream {
        $0.yield(data)
        $0.finish()
      }
    case .file(let location):
      guard !job.hasConsumedBody else {
        throw ClientError(.localError, "the body must be sent again, and comes from a pipe that can be read only once")
      }
      let file = try await blocking { try location.openForReading() }
      length = file.size
      chunks = AsyncThrowingStream { @NetworkActor in
        job.hasConsumedBody = file.size == nil
        return try await blocking { try file.read(Self.chunkSize) }
      }
    case .stream(let length, let make):
      guard length ?? 0 >= 0 else { throw ClientError(.badRequest, "a body's length can't be negative") }
      self.length = length
      chunks = try make()
    }
    job.progress.update { [length] in
      $0.bytesSent = 0
      $0.bytesExpectedToSend = length
    }
  }

  /// The `Content-Length` to send. HTTP/1.1 carries trailers only after a body that has none.
  var statedLength: Int? { trailers == nil ? length : nil }

  func start(on exchange: ClientExchange) {
    let task = Task {
      do { try await send(on: exchange) } catch {
        // A failure of the exchange is reported through its response, or is followed by a retry.
        if exchange.failure == nil { _ = job.fail(with: error) }
      }
    }
    job.atEnd(task.cancel)
  }

  private func send(on exchange: ClientExchange) async throws {
    for try await chunk in chunks {
      guard chunk.count <= (length ?? .max) - exchange.sentCount else { throw wrongLength }
      for start in stride(from: chunk.startIndex, to: chunk.endIndex, by: Self.chunkSize) {
        try await job.proceed()
        try await exchange.write(chunk[start..<min(start + Self.chunkSize, chunk.endIndex)])
        job.progress.update { [count = exchange.sentCount] in $0.bytesSent = count }
        job.noteProgress()
      }
    }
    try await job.proceed()
    guard length == nil || length == exchange.sentCount else { throw wrongLength }
    exchange.finish(trailers: try await trailers?().encoded())
  }

  private var wrongLength: ClientError {
    ClientError(.localError, "the body does not have the length that was announced")
  }
}
