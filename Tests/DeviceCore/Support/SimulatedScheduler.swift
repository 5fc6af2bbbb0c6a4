import FoundationEssentials
import SallyportWire
import Testing

@testable import SallyportDeviceCore

/// Runs a device's tasks on the test's own thread, in a fixed order, by clocks that only the test moves.
/// It fails the test if the device uses it from outside its actor.
final class SimulatedScheduler: DeviceScheduler {
  /// Keeps jobs until the test runs them. Only the test's thread uses it.
  private final class JobQueue: @unchecked Sendable {
    var jobs: [() -> Void] = []
    var isOutsideActor = false
  }

  private final class ActorExecutor: SerialExecutor {
    let pool = PoolExecutor()

    var queue: JobQueue { pool.queue }

    func enqueue(_ job: consuming ExecutorJob) {
      let job = UnownedJob(job)
      // Without the task's executor every async call would suspend, which it doesn't on the real loop.
      queue.jobs.append {
        job.runSynchronously(
          isolatedTo: self.asUnownedSerialExecutor(), taskExecutor: self.pool.asUnownedTaskExecutor())
      }
    }
  }

  /// Takes the place of Swift's thread pool, so that code which has left the actor stays in the simulation.
  private final class PoolExecutor: TaskExecutor {
    let queue = JobQueue()

    func enqueue(_ job: consuming ExecutorJob) {
      let job = UnownedJob(job)
      queue.jobs.append {
        self.queue.isOutsideActor = true
        job.runSynchronously(on: self.asUnownedTaskExecutor())
        self.queue.isOutsideActor = false
      }
    }
  }

  private actor DeviceActor {
    nonisolated let executor = ActorExecutor()
    nonisolated var unownedExecutor: UnownedSerialExecutor { executor.asUnownedSerialExecutor() }

    @discardableResult nonisolated func spawn(_ work: Work) -> Task<Void, Never> {
      Task.detached(executorPreference: executor.pool) { await self.run(work) }
    }

    private func run(_ work: Work) async {
      // Without an isolated statement before the call, Swift 6.3 leaves out the hop to the actor.
      preconditionIsolated()
      await work.body()
    }
  }

  private struct Work: @unchecked Sendable {
    let body: () async -> Void
  }

  private final class Timer: DeviceTimer {
    let scheduler: SimulatedScheduler

    init(on scheduler: SimulatedScheduler) {
      self.scheduler = scheduler
    }

    func start(after delay: Duration, action: @escaping () -> Void) {
      cancel()
      scheduler.timers.append((self, scheduler.elapsed + delay, action))
    }

    func cancel() { scheduler.timers.removeAll { $0.timer === self } }
  }

  static let startTime = 1_800_000_000

  /// While it is closed, work that blocks does not start.
  private(set) lazy var blockingWork = Gate(on: self)
  private(set) var elapsed = Duration.zero
  private let actor = DeviceActor()
  private var timers: [(timer: Timer, deadline: Duration, action: () -> Void)] = []
  private var clockOffset: TimeInterval = 0
  private var readCount = 0

  var seconds: Double { elapsed / .seconds(1) }
  var date: Date { Date(timeIntervalSince1970: Double(Self.startTime) + seconds + clockOffset) }

  /// Like a real monotonic clock, it never gives the same reading twice.
  var now: Instant {
    expectOnActor()
    readCount += 1
    return Instant(nanoseconds: Int(seconds * 1e9) + readCount)
  }

  /// Returns the longest delay.
  func random(in range: ClosedRange<Int>) -> Int { range.upperBound }
  func makeTimer() -> any DeviceTimer {
    expectOnActor()
    return Timer(on: self)
  }

  @discardableResult func spawn(_ body: @escaping () async -> Void) -> Task<Void, Never> {
    actor.spawn(Work(body: body))
  }

  func makeThreadSafe(_ action: @escaping () -> Void) -> @Sendable () -> Void {
    expectOnActor()
    let work = Work { action() }
    return { [actor] in actor.spawn(work) }
  }

  func runBlocking<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
    expectOnActor()
    try await blockingWork.pass()
    return try work()
  }

  // MARK: For tests

  func expectOnActor() {
    if actor.executor.queue.isOutsideActor { Issue.record("the device ran outside its actor") }
  }

  func runUntilIdle() {
    let queue = actor.executor.queue
    while !queue.jobs.isEmpty { queue.jobs.removeFirst()() }
  }

  /// Lets time pass, and fires the timers that come due in their order.
  func advance(by seconds: Double) {
    let end = elapsed + .seconds(seconds)
    runUntilIdle()
    while let next = timers.min(by: { $0.deadline < $1.deadline }), next.deadline <= end {
      next.timer.cancel()
      elapsed = max(elapsed, next.deadline)
      next.action()
      runUntilIdle()
    }
    elapsed = end
  }

  /// Moves only the wall clock, as setting it does, or as the machine's sleep does.
  func jumpClock(by seconds: Double) {
    clockOffset += seconds
  }

  /// Starts a call, and runs until nothing more can happen without the test.
  func start<Value>(_ body: @escaping () async throws -> Value) -> PendingCall<Value> {
    let call = PendingCall<Value>()
    call.task = spawn {
      do { call.result = .success(try await body()) } catch { call.result = .failure(error) }
    }
    runUntilIdle()
    return call
  }

  /// Makes a call that must end without any time passing.
  @discardableResult func run<Value>(_ body: @escaping () async throws -> Value) throws -> Value {
    try start(body).value()
  }
}

/// A call that a test has started.
final class PendingCall<Value> {
  private struct StillWaiting: Error {}

  fileprivate(set) var task: Task<Void, Never>?
  fileprivate var result: Result<Value, any Error>?

  var isWaiting: Bool { result == nil }

  func value() throws -> Value {
    guard let result else { throw StillWaiting() }
    return try result.get()
  }
}

/// Holds calls up at one point for as long as the test wants, so that something else can overtake them.
final class Gate {
  private let scheduler: SimulatedScheduler
  private let opened: AsyncCondition
  private var isOpen = true

  init(on scheduler: SimulatedScheduler) {
    self.scheduler = scheduler
    opened = AsyncCondition(on: scheduler)
  }

  func close() { isOpen = false }

  func open() {
    isOpen = true
    opened.notify()
    scheduler.runUntilIdle()
  }

  func pass() async throws { try await opened.wait { isOpen } }
}
