import SallyportWire

/// Limits how many requests to each origin run at once. The others wait in the order in which they came.
@NetworkActor final class HostLimiter {
  private struct Queue {
    var runningCount = 0
    var waiting: ArraySlice<Promise<Void>> = []
  }

  private let limit: Int
  private var queues: [Origin: Queue] = [:]

  nonisolated init(limit: Int) {
    self.limit = max(1, limit)
  }

  /// Waits for a slot. Unless this throws, the caller must call `release` once.
  func acquire(_ origin: Origin) async throws {
    guard queues[origin]?.runningCount == limit else {
      queues[origin, default: Queue()].runningCount += 1
      return
    }
    let slot = Promise<Void>()
    queues[origin]?.waiting.append(slot)
    do { try await slot.value() } catch {
      slot.complete(.failure(error))
      throw error
    }
  }

  func release(_ origin: Origin) {
    while let next = queues[origin]?.waiting.popFirst() {
      if next.result == nil { return next.complete(.success(())) }
    }
    queues[origin]?.runningCount -= 1
    if queues[origin]?.runningCount == 0 { queues[origin] = nil }
  }
}
