import FoundationEssentials
import Testing

@testable import SallyportClient

@NetworkActor @Suite struct JobTests {
  private let session = Session(gateway: Gateway(urls: []), credential: .token("unused"))

  private func code(of step: () async throws -> Void) async -> ClientError.Code? {
    do {
      try await step()
      return nil
    } catch {
      return (error as? ClientError)?.code
    }
  }

  @Test func aStepThatNeedNotWaitLetsNoOtherTaskRun() async throws {
    let job = Job(isTunnel: false, in: session)
    var hasOtherRun = false
    Task { hasOtherRun = true }

    #expect(try await job.run { 7 } == 7)
    #expect(!hasOtherRun)
    job.end()
  }

  @Test(arguments: [false, true])
  func aStepThatEndsItsJobThrowsTheJobsError(waitsAfterwards: Bool) async {
    let job = Job(isTunnel: false, in: session)
    let thrown = await code {
      try await job.run {
        job.end(with: ClientError(.tooLarge, "the step has ended the job"))
        if waitsAfterwards { try await Promise<Void>().value() }
      }
    }
    #expect(thrown == .tooLarge)
  }

  @Test func aStepThatWaitsTooLongTimesOutAndIsCancelled() async throws {
    let job = Job(isTunnel: false, timeout: .milliseconds(1), in: session)
    let stepError = Promise<ClientError.Code?>()
    let thrown = await code {
      try await job.run { stepError.complete(.success(await code { try await Promise<Void>().value() })) }
    }
    #expect(thrown == .timedOut)
    #expect(try await stepError.value() == .cancelled)
  }

  @Test func cancellingTheCallerEndsTheJob() async {
    let job = Job(isTunnel: false, in: session)
    let caller = Task.immediate { await code { try await job.run { try await Promise<Void>().value() } } }
    caller.cancel()

    #expect(await caller.value == .cancelled)
    #expect(job.metrics.withLock { $0?.outcome } == "cancelled")
  }
}
