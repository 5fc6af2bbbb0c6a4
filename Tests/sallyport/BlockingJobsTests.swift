import Dispatch
import SallyportControl
import SallyportTransport
import SallyportWire
import Testing

@testable import SallyportGateway

@Suite struct BlockingJobsTests {
  /// A semaphore waits on through signals, as a read from a dead mount does.
  @Test func stuckThreadsAreLimitedAndTheirLateResultsAreDropped() throws {
    let loop = try EventLoop()
    let jobs = BlockingJobs(timeout: .milliseconds(20), threadLimit: 2, on: loop)
    let mount = DispatchSemaphore(value: 0)
    var results: [String] = []
    func run(_ job: @escaping @Sendable () -> String) {
      let count = results.count
      jobs.run("reading", job) { result in
        switch result {
        case .success(let text): results.append(text)
        case .failure(let error): results.append(String(error.description.split(separator: " ")[1]))
        }
      }
      runUntil { results.count > count }
    }
    func runUntil(_ isDone: () -> Bool) {
      while !isDone() {
        loop.post { loop.stop() }
        loop.run()
      }
    }

    for _ in 0..<3 {
      run {
        mount.wait()
        return "late"
      }
    }
    #expect(results == ["timed", "timed", "was"])

    mount.signal()
    mount.signal()
    runUntil { jobs.threadCount == 0 }
    #expect(results.count == 3)
  }
}
