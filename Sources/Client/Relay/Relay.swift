package import FoundationEssentials
package import SallyportWire

/// One side of a relay.
@Network package protocol RelayEnd: AnyObject, Sendable {
  /// Known once `read` has reached the end.
  var trailers: Fields? { get }

  func read() async throws -> Data?
  func write(_ data: Data) async throws
  func finish(trailers: Fields?)
}

extension Conduit: RelayEnd {}

extension RelayEnd {
  /// Passes on all that it receives, no faster than `sink` takes it, and then the end.
  func pour(into sink: some RelayEnd) async throws {
    while let data = try await read() { try await sink.write(data) }
    sink.finish(trailers: trailers)
  }
}

/// One direction of a relay that runs beside its starter.
@Network struct Transfer {
  fileprivate let task: Task<Void, Never>
  fileprivate let done: Promise<Void>

  func waitForEnd() async throws { try await done.value() }
  func cancel() { task.cancel() }
}

extension Job {
  /// Returns when both directions have ended. Each may do so alone.
  func relay(between near: some RelayEnd, and far: Conduit) async throws {
    let upload = startPouring(near, into: far)
    try await far.pour(into: near)
    try await upload.waitForEnd()
  }

  /// A failure of `near` ends the job. One of `far` does not, so that what it has sent before is still delivered.
  func startPouring(_ near: some RelayEnd, into far: Conduit) -> Transfer {
    let done = Promise<Void>()
    let task = Task {
      let result = await Result { try await near.pour(into: far) }
      if case .failure(let error) = result, far.failure == nil { end(with: error) }
      done.settle(result)
    }
    if let failure = far.failure { done.settle(.failure(failure)) }
    far.onFailure = { [unowned far] in done.settle(.failure(far.failure ?? .cancelled)) }
    atEnd(task.cancel)
    return Transfer(task: task, done: done)
  }
}
