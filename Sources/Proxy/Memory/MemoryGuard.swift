import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire
import Synchronization

/// Keeps one worker's buffers within `limits.memory` and `limits.stalled_per_identity`, by closing what holds the most.
///
/// When the budget is exceeded, the worker that holds the most gives up an eighth of that. It takes it from its user
/// who holds the most. Other threads use only `usedBytes` and `checkSoon`.
final class MemoryGuard: @unchecked Sendable {
  /// A user who holds less than this is never made to give way, since that would free next to nothing.
  private static let leastWorthEvicting = 32 << 10
  /// How far the use must have fallen from its peak for freed memory to be returned to the system.
  private static let releaseStep = 8 << 20

  private enum Holder {
    case connection(DownstreamConnection)
    case task(any LiveTask)
  }

  /// The most connections from devices that the process's memory has room for.
  private(set) var connectionCapacity = Int.max

  private weak var worker: Worker?
  private let loop: EventLoop
  private let budget: MemoryBudget
  private var budgetBytes = Int.max
  private var peakBytes = 0
  private let isCheckDue = Atomic(false)

  init(within budget: MemoryBudget, on loop: EventLoop) {
    self.budget = budget
    self.loop = loop
  }

  var usedBytes: Int { loop.blocks.inUseBytes }

  func start(for worker: Worker) {
    self.worker = worker
    budget.add(self)
    loop.onMemoryUse = { [weak self] in self?.check() }
    readLimits()
  }

  func doHousekeeping() {
    readLimits()
    check()
    evictStalledConnections()
    releaseFreedMemory()
  }

  func readLimits() {
    guard let worker else { return }
    budgetBytes = budget.bytes(under: worker.limits)
    connectionCapacity = budget.processLimit() / 4 * 3 / MemoryBudget.bytesPerConnection
    // Workers that hold less than this can't matter much, and so need not look at the others before each read.
    loop.memoryThreshold = budgetBytes / 8 / worker.shared.workerCount
  }

  private func checkSoon() {
    guard !isCheckDue.exchange(true, ordering: .relaxed) else { return }
    loop.post { [self] in
      isCheckDue.store(false, ordering: .relaxed)
      check()
    }
  }

  private func check() {
    peakBytes = max(peakBytes, usedBytes)
    let (total, largest) = budget.usage
    guard total > budgetBytes, let largest else { return }
    guard largest === self else { return largest.checkSoon() }
    let keptPart = Double(budgetBytes) / Double(total) * 7 / 8
    if evict(Int(Double(usedBytes) * (1 - keptPart))) {
      checkSoon()
    } else {
      // Nothing here can be closed, so looking again before each read would only cost time.
      loop.memoryThreshold = usedBytes + usedBytes / 8
    }
  }

  /// Closes connections and tasks until they have given back `amount`, and returns whether it closed any.
  private func evict(_ amount: Int) -> Bool {
    guard let worker else { return false }
    let connections = worker.connections.members.map {
      FairShare.Holding(Holder.connection($0), of: $0.user, amount: $0.bufferedBytes)
    }
    let tasks = worker.tasks.members.map {
      FairShare.Holding(Holder.task($0), of: $0.identity.user, amount: $0.bufferedBytes)
    }
    var freed = 0
    worker.upstreams.pool.pauseQueues {
      for (holding, userTotal) in FairShare.evictionOrder(connections + tasks) {
        guard freed < amount, userTotal >= Self.leastWorthEvicting else { break }
        freed += holding.amount
        switch holding.holder {
        case .connection(let connection): connection.abort(for: .memory)
        case .task(let task): task.end(Termination(.overloaded, cause: "limits.memory is reached"))
        }
      }
    }
    return freed > 0
  }

  /// Bounds the number of stalled transfers that one user may have, as back-pressure bounds what each of them holds.
  private func evictStalledConnections() {
    guard let worker else { return }
    let limit = worker.limits.stalledPerIdentity
    // Each stalled transfer holds a block, so with few blocks lent no user can be over the limit.
    let candidates = loop.blocks.inUseCount > limit ? worker.connections.members : worker.unauthenticated.members
    let stalls = candidates.map { FairShare.Holding($0, of: $0.user, amount: $0.stalledCount) }
    for (holding, userTotal) in FairShare.evictionOrder(stalls) where userTotal > limit {
      holding.holder.abort(for: .stalled)
    }
  }

  private func releaseFreedMemory() {
    let bytes = usedBytes + (worker?.connections.count ?? 0) * MemoryBudget.bytesPerConnection
    peakBytes = max(peakBytes, bytes)
    guard peakBytes - bytes >= max(Self.releaseStep, bytes / 4) else { return }
    peakBytes = bytes
    loop.blocks.releaseFreeBlocks()
    ProcessMemory.releaseUnused()
  }
}
