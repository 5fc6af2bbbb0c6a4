/// The two rules by which users, or servers, share something of which there is a fixed amount.
package enum FairShare {
  /// What anybody may hold while something is free, however little that is.
  private static let guaranteed = 64

  /// Whether somebody who holds `held` may take one more.
  ///
  /// Nobody may hold more than three times what is still free. One user alone can therefore take three quarters, the
  /// next one three quarters of the rest, and those who need little find room beside them.
  package static func admits(held: Int, free: Int) -> Bool {
    free > 0 && (held < guaranteed || held < 3 * free)
  }

  /// One thing that can be closed to take back what it holds.
  package struct Holding<Holder> {
    package let holder: Holder
    package let amount: Int
    /// The user who answers for it. All who have not authenticated count as one.
    let user: String?

    package init(_ holder: Holder, of user: String?, amount: Int) {
      self.holder = holder
      self.user = user
      self.amount = amount
    }
  }

  /// Puts holdings in the order in which to take them back: always the largest of the user who then has the most.
  /// `userTotal` is what that user still has when a holding's turn comes.
  package static func evictionOrder<Holder>(_ holdings: [Holding<Holder>])
    -> [(holding: Holding<Holder>, userTotal: Int)]
  {
    var totals: [String?: Int] = [:]
    let smallestFirst = holdings.filter { $0.amount > 0 }.sorted { $0.amount < $1.amount }
    let ranked = smallestFirst.map { holding in
      totals[holding.user, default: 0] += holding.amount
      return (holding: holding, userTotal: totals[holding.user, default: 0])
    }
    return ranked.sorted { $0.userTotal > $1.userTotal }
  }
}

extension Dictionary where Value == Int {
  /// Lowers a count, and removes it when it reaches zero.
  package mutating func decrement(_ key: Key, by amount: Int = 1) {
    self[key] = self[key].flatMap { $0 > amount ? $0 - amount : nil }
  }
}
