import SallyportTransport
import Testing

@testable import SallyportControl

@Suite struct DeferredJobsTests {
  private final class Owner {
    var runs = 0
  }

  @Test func oneRequestersJobsDoNotHoldUpAnothers() throws {
    let loop = try EventLoop()
    let jobs = DeferredJobs(on: loop)
    let names = [String](repeating: "flood", count: 200)
    var order: [String] = []
    for name in names + ["other"] + names {
      jobs.add(for: Owner(), of: .device(name)) {
        order.append(name)
        if order.count == 401 { loop.stop() }
      }
    }
    loop.run()
    #expect(order.firstIndex(of: "other") == 1)
  }

  @Test func anOwnerHasAtMostOneJobQueued() throws {
    let loop = try EventLoop()
    let jobs = DeferredJobs(on: loop)
    let owner = Owner()
    for round in 1...2 {
      for _ in 0..<1000 {
        jobs.add(for: owner, of: .device("phone")) {
          owner.runs += 1
          loop.stop()
        }
      }
      loop.run()
      #expect(owner.runs == round)
    }
  }
}
