/// How much one transaction may still remove from the queues. Removing a message costs as much time and log space as
/// storing it did, so a long queue goes in many transactions.
struct RemovalBudget {
  private(set) var messages: Int
  private var bytes: Int

  /// Makes a transaction's budget. One that runs on a full disk gets a small one, which fits into the reserve.
  init(for priority: WritePriority) {
    messages = priority == .ordinary ? 1024 : 32
    bytes = priority == .ordinary ? 2 << 20 : 256 << 10
  }

  var isSpent: Bool { messages == 0 || bytes <= 0 }

  /// Takes one message out of the budget, unless that is spent. The last one may overdraw it, so any size can go.
  mutating func take(size: Int) -> Bool {
    guard !isSpent else { return false }
    messages -= 1
    bytes -= size
    return true
  }
}
