import SallyportTransport
import Testing

@testable import SallyportControl

@Suite struct DeferredJobsTests {
  private final class Owner {
    var runs = 0
  }

  @Test func anOwnerHasAtMostOneJobQueued() throws {
    let loop = try EventLoop()
    let jobs = DeferredJobs(on: loop)
    let owner = Owner()
    for round in 1...2 {
      for _ in 0..<1000 {
        jobs.add(for: owner) {
          owner.runs += 1
          loop.stop()
        }
      }
      loop.run()
      #expect(owner.runs == round)
    }
  }
}
