import Dispatch
package import SallyportTransport

/// The thread of the client's one event loop, as an actor. Async code that is isolated to it may use Transport's
/// objects and be their delegate.
@globalActor package actor NetworkActor {
  package static let shared = NetworkActor()
  package static var loop: EventLoop { executor.loop }

  static let executor: LoopExecutor = {
    do { return try LoopExecutor() } catch { fatalError("Sallyport cannot start its network thread: \(error)") }
  }()

  package nonisolated var unownedExecutor: UnownedSerialExecutor { Self.executor.asUnownedSerialExecutor() }
}

/// Holds an object that is made, used and released only on the loop, for an owner that any thread may make and release.
@NetworkActor final class LoopBound<Value> {
  @NetworkActor private final class Storage {
    var value: Value?

    nonisolated init() {}
  }

  private let storage = Storage()

  nonisolated init() {}

  deinit {
    Task { @NetworkActor [storage] in storage.value = nil }
  }

  /// Returns the object, which the first call makes.
  func value(madeBy make: () -> Value) -> Value {
    let value = storage.value ?? make()
    storage.value = value
    return value
  }
}

/// Runs work that blocks, such as the disk or a name lookup, where it holds up neither the loop nor Swift's own
/// threads. It waits on the caller's actor, so that the work goes to one other thread and straight back.
package nonisolated(nonsending) func blocking<Value: Sendable>(
  _ work: @escaping @Sendable () throws -> Value
) async throws -> Value {
  // ThreadSanitizer can't follow a value through a continuation that is resumed before its task has paused.
  let outcome = Locked<Result<Value, any Error>>(.failure(CancellationError()))
  await withTaskExecutorPreference(NetworkActor.executor.isOnLoop ? NetworkActor.executor : nil) {
    await withCheckedContinuation { continuation in
      DispatchQueue.global().async {
        let result = Result(catching: work)
        outcome.withLock { $0 = result }
        continuation.resume()
      }
    }
  }
  return try outcome.withLock { $0 }.get()
}
