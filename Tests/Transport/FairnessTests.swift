import TestSupport
import Testing

@testable import SallyportTransport

@Suite struct FairnessTests {
  private func queue(_ names: String...) -> FairQueue<Character?, String> {
    names.reduce(into: FairQueue()) { $0.append($1, of: $1.first) }
  }

  @Test func aLinkedListAgreesWithAnArray() {
    var random = SeededGenerator(seed: 1)
    let list = LinkedList<Int>()
    var nodes: [LinkedList<Int>.Node] = []
    var array: [Int] = []
    for _ in 0..<5000 {
      let next = nodes.count
      switch random.number(0...6) {
      case 0, 1:
        nodes.append(list.append(next))
        array.append(next)
      case 2, 3:
        nodes.append(list.prepend(next))
        array.insert(next, at: 0)
      case 4: #expect(list.popFirst() == (array.isEmpty ? nil : array.removeFirst()))
      case 5: #expect(list.popLast() == array.popLast())
      default:
        guard let number = nodes.indices.randomElement(using: &random) else { continue }
        #expect(list.remove(nodes[number]) == array.firstIndex(of: number).map { array.remove(at: $0) })
      }
    }
    #expect(Array(AnyIterator(list.popFirst)) == array)
  }

  @Test func ownersTakeTurnsOldestFirst() {
    let queue = queue("a1", "a2", "a3", "b1", "c1", "b2")
    #expect((0..<7).map { _ in queue.popFirst() } == ["a1", "b1", "c1", "a2", "b2", "a3", nil])
  }

  @Test func ownersTakeTurnsNewestFirst() {
    let queue = queue("b1", "c1", "a1", "a2", "a3")
    #expect((0..<6).map { _ in queue.popLast() } == ["a3", "c1", "b1", "a2", "a1", nil])
  }

  @Test func anOwnerWhoseLastElementIsRemovedLosesTheirTurn() {
    let queue = FairQueue<Int, String>()
    let place = queue.append("a", of: 0)
    queue.append("b", of: 1)

    #expect([queue.remove(at: place), queue.remove(at: place)] == [true, false])
    queue.append("c", of: 0)
    #expect(queue.count == 2)
    #expect(Array(AnyIterator(queue.popFirst)) == ["b", "c"])
  }

  @Test func eachNewcomerCanTakeThreeQuartersOfWhatIsLeft() {
    var free = 4000
    let taken = (0..<5).map { _ in
      var held = 0
      while FairShare.admits(held: held, free: free) {
        held += 1
        free -= 1
      }
      return held
    }
    #expect(taken == [3000, 750, 188, 62, 0])
  }

  @Test func theUserWhoHoldsTheMostGivesWayThoughEachOfTheirHoldingsIsSmall() {
    let amounts: [(String, Int)] = [("a", 3), ("a", 4), ("b", 6), ("a", 5), ("c", 0)]
    let holdings = amounts.map {
      FairShare.Holding("\($0)\($1)", of: $0, amount: $1)
    }
    #expect(FairShare.evictionOrder(holdings).map(\.holding.holder) == ["a5", "a4", "b6", "a3"])
  }
}
