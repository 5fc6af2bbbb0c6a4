import Testing

@testable import SallyportControl

struct FairnessTests {
  /// Takes leases of one unit until the requester is refused.
  private func takeAll(of share: RequesterShares, for requester: Requester) -> [RequesterShares.Lease] {
    Array(AnyIterator { share.lease(1, for: requester) })
  }

  @Test func eachRequesterGetsHalfOfWhatIsFreeAndGivesItBack() {
    let share = RequesterShares(capacity: 64)
    var leases = ["a", "b", "c"].map { takeAll(of: share, for: .server($0)) }
    #expect(leases.map(\.count) == [32, 16, 8])
    #expect(share.statistics == (56, 3))
    #expect(leases[2].first?.grow(by: 1) == false)
    leases = []
    #expect(share.statistics.used == 0)
  }

  @Test func noNumberOfOneKindTakesFromAnother() {
    let share = RequesterShares(capacity: 64)
    let leases = (0..<100).flatMap { takeAll(of: share, for: .server("\($0)")) }
    #expect(takeAll(of: share, for: .device("phone")).count == 32)
    #expect(leases.count == 64)
  }

  @Test func kindsTakeTurnsAndSoDoTheirRequesters() {
    let queue = RequesterQueue<String>()
    for item in ["a1", "a2", "a3"] { queue.append(item, for: .server("a")) }
    queue.append("b1", for: .server("b"))
    for item in ["p1", "p2"] { queue.append(item, for: .device("phone")) }

    #expect(Array(AnyIterator { queue.popFirst() }) == ["a1", "p1", "b1", "p2", "a2", "a3"])
    #expect(queue.isEmpty)
  }
}
