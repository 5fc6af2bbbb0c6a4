import SallyportMetrics
import SallyportWire
import Testing

@testable import SallyportControl

struct TrafficSamplerTests {
  private let clock = ManualClock(unixTime: 1_800_000_000)

  private func makeSampler() -> TrafficSampler {
    ManualClock.$current.withValue(clock) { TrafficSampler() }
  }

  private func totals(of outcomes: [Outcome]) -> RuleStatistics {
    var ids = TaskID.Generator(seed: 1)
    var totals = RuleStatistics()
    for outcome in outcomes {
      var task = TaskMetrics(id: ids.next(), kind: .request, start: clock.now, wallClockOffset: 0)
      task.outcome = outcome
      totals.add(task)
    }
    return totals
  }

  @Test func isDueFiveSecondsAfterTheLastSample() {
    var sampler = makeSampler()
    #expect(!sampler.isDue(at: clock.now + .milliseconds(4999)))
    #expect(sampler.isDue(at: clock.now + .seconds(5)))

    sampler.sample(RuleStatistics(), at: clock.now + .seconds(6))
    #expect(!sampler.isDue(at: clock.now + .seconds(10)))
  }

  @Test func aSampleCountsOnlyWhatIsNew() throws {
    var sampler = makeSampler()
    let earlier: [Outcome] = [.ok, .notAllowed, .dnsError]
    sampler.sample(totals(of: earlier), at: clock.now + .seconds(5))
    sampler.sample(
      totals(of: earlier + [.ok, .notAllowed, .notAllowed, .connectionRefused]), at: clock.now + .seconds(11))

    let sample = try #require(sampler.samples.last)
    #expect(sample.seconds == 6)
    #expect(sample.transactions == 4)
    #expect(sample.refused == 2)
    #expect(sample.failed == 1)
    #expect(sample.p50 == nil)
  }

  @Test func dropsTheOldestSampleAfterAnHour() {
    var sampler = makeSampler()
    for index in 1...721 { sampler.sample(totals(of: [.ok]), at: clock.now + .seconds(5 * index)) }

    #expect(sampler.samples.count == 720)
    // Only the first sample had a transaction.
    #expect(sampler.samples.allSatisfy { $0.transactions == 0 })
  }
}
