import SallyportWire

/// Lets only so many requests to each origin run at once, and the others in the order in which they came.
@Network final class Turnstile {
  private struct Line {
    var runningCount = 0
    var waiting: ArraySlice<Promise<Void>> = []
  }

  private let limit: Int
  private var lines: [Origin: Line] = [:]

  nonisolated init(limit: Int) {
    self.limit = max(1, limit)
  }

  /// Unless it throws, the caller must `leave` once.
  func enter(_ origin: Origin) async throws {
    guard lines[origin]?.runningCount == limit else {
      lines[origin, default: Line()].runningCount += 1
      return
    }
    let turn = Promise<Void>()
    lines[origin]?.waiting.append(turn)
    do { try await turn.value() } catch {
      turn.settle(.failure(error))
      throw error
    }
  }

  func leave(_ origin: Origin) {
    while let next = lines[origin]?.waiting.popFirst() {
      if next.result == nil { return next.settle(.success(())) }
    }
    lines[origin]?.runningCount -= 1
    if lines[origin]?.runningCount == 0 { lines[origin] = nil }
  }
}
