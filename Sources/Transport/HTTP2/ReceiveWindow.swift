/// How much a peer may send on one stream before we have passed it on. A window starts small, since each of a thousand
/// streams may fill its own, and grows for a stream that uses it, so that latency doesn't cap its speed.
struct ReceiveWindow {
  static let initialSize = 256 << 10
  /// What the windows of one connection may grow by, together.
  static let growthBudget = 64 << 20

  private(set) var size = initialSize
  private var deliveredSinceGrowth = 0

  var growth: Int { size - Self.initialSize }

  /// Counts bytes that were passed on, and returns whether the window grew. A stream takes at most half of what is left
  /// in the budget, so that later ones get a share.
  mutating func delivered(_ count: Int, limit: Int, budget: inout Int) -> Bool {
    deliveredSinceGrowth += count
    guard deliveredSinceGrowth >= size / 2 else { return false }
    deliveredSinceGrowth = 0
    let increase = min(size * 8, limit, size + budget / 2) - size
    guard increase > 0 else { return false }
    size += increase
    budget -= increase
    return true
  }
}
