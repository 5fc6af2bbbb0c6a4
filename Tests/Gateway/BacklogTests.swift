import SallyportTransport
import Testing

@testable import SallyportGateway

@Suite struct BacklogTests {
  private final class Owner {
    var runs = 0
  }

  @Test func anOwnerWaitsOnceHoweverOftenItAsks() throws {
    let loop = try EventLoop()
    let backlog = DeferredJobs(on: loop)
    let owner = Owner()
    for round in 1...2 {
      for _ in 0..<1000 {
        backlog.add(for: owner) {
          owner.runs += 1
          loop.stop()
        }
      }
      loop.run()
      #expect(owner.runs == round)
    }
  }
}
