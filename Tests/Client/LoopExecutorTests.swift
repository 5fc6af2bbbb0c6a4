import SallyportWire
import Testing

@testable import SallyportClient

@NetworkActor @Suite struct LoopExecutorTests {
  @Test func tasksThatKeepResumingEachOtherDoNotHoldUpATimer() async throws {
    let changed = LoopCondition()
    let timer = LoopTimer()
    var hasFired = false
    var turn = 0
    timer.start(after: .milliseconds(1)) { hasFired = true }
    let turnLimit = 10_000_000

    let tasks = [0, 1].map { parity in
      Task {
        while !hasFired, turn < turnLimit {
          try await changed.wait { turn % 2 == parity }
          turn += 1
          changed.notify()
        }
      }
    }
    for task in tasks { try await task.value }

    #expect(turn < turnLimit)
  }

  @Test func aNotificationRightAfterAWaitHasBegunIsNotLost() async throws {
    let promise = Promise<Int>()
    let waiter = Task.immediate { try await promise.value() }
    promise.complete(.success(7))
    #expect(try await waiter.value == 7)
  }

  @Test func neitherBlockingWorkNorAnAppsHandlerRunsOnTheLoop() async throws {
    let handler: @Sendable () async -> Bool = { NetworkActor.executor.isOnLoop }

    #expect(try await !blocking { NetworkActor.executor.isOnLoop })
    try await SystemClock().sleep(for: .milliseconds(1))
    #expect(NetworkActor.executor.isOnLoop)
    #expect(await !handler())
  }
}
