package import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The budget for the buffers of all workers together.
package final class MemoryBudget: Sendable {
  /// What a connection from a device takes beside its buffers, with room to spare.
  static let bytesPerConnection = 32 << 10

  /// Returns the most memory that the process may use.
  let processLimit: @Sendable () -> Int
  private let guards = Locked<[WeakGuard]>([])

  private struct WeakGuard {
    weak var memoryGuard: MemoryGuard?
  }

  init(processLimit: @escaping @Sendable () -> Int) {
    self.processLimit = processLimit
  }

  package var usedBytes: Int { usage.total }

  /// The bytes that all buffers hold, and the guard of the worker that holds the most.
  var usage: (total: Int, largest: MemoryGuard?) {
    guards.withLock { guards in
      let all = guards.lazy.compactMap(\.memoryGuard)
      return (all.reduce(0) { $0 + $1.usedBytes }, all.max { $0.usedBytes < $1.usedBytes })
    }
  }

  /// The size of the budget. The default leaves three quarters for connections, the kernel's socket buffers, which a
  /// control group counts too, and what the allocator can't reuse.
  package func bytes(under limits: Limits) -> Int {
    limits.memory ?? processLimit() / 4
  }

  func add(_ memoryGuard: MemoryGuard) {
    guards.withLock { $0.append(WeakGuard(memoryGuard: memoryGuard)) }
  }
}
