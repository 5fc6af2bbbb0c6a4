package import FoundationEssentials
package import SallyportClient
package import SallyportWire

/// One side of a relay.
@NetworkActor package protocol RelayEndpoint: AnyObject, Sendable {
  /// The trailers, which are known once `read` has reached the end.
  var trailers: Fields? { get }

  func read() async throws -> Data?
  func write(_ data: Data) async throws
  func finish(trailers: Fields?)
}

extension AsyncByteStream: RelayEndpoint {}

extension RelayEndpoint {
  /// Copies everything that it receives to `sink`, no faster than that takes it, and then finishes `sink`.
  func copy(into sink: some RelayEndpoint) async throws {
    while let data = try await read() { try await sink.write(data) }
    sink.finish(trailers: trailers)
  }
}

/// One direction of a relay, which runs in a task of its own.
@NetworkActor struct RelayTask {
  fileprivate let task: Task<Void, Never>
  fileprivate let done: Promise<Void>

  func waitForEnd() async throws { try await done.value() }
  func cancel() { task.cancel() }
}

extension Job {
  /// Copies in both directions, and returns when both have ended. Either may end before the other.
  func relay(between local: some RelayEndpoint, and remote: AsyncByteStream) async throws {
    let upload = startCopying(local, into: remote)
    try await remote.copy(into: local)
    try await upload.waitForEnd()
  }

  /// Starts copying from `local` to `remote`. A failure of `local` ends the job. One of `remote` does not, so that what
  /// it has sent before is still delivered.
  func startCopying(_ local: some RelayEndpoint, into remote: AsyncByteStream) -> RelayTask {
    let done = Promise<Void>()
    let task = Task {
      let result = await Result { try await local.copy(into: remote) }
      if case .failure(let error) = result, remote.failure == nil { end(with: error) }
      done.complete(result)
    }
    if let failure = remote.failure { done.complete(.failure(failure)) }
    remote.onFailure = { [unowned remote] in done.complete(.failure(remote.failure ?? .cancelled)) }
    atEnd(task.cancel)
    return RelayTask(task: task, done: done)
  }
}
