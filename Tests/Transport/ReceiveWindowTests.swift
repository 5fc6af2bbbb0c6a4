import Testing

@testable import SallyportTransport

@Suite struct ReceiveWindowTests {
  @Test func growsForAStreamThatUsesItUpToTheLimit() {
    var window = ReceiveWindow()
    var budget = ReceiveWindow.growthBudget
    let sizes = (0..<4).map { _ in
      _ = window.delivered(window.size / 2, limit: 16 << 20, budget: &budget)
      return window.size
    }
    #expect(sizes == [2 << 20, 16 << 20, 16 << 20, 16 << 20])
  }

  @Test func aThousandBusyStreamsStayWithinTheBudget() {
    var windows = Array(repeating: ReceiveWindow(), count: 1024)
    var budget = ReceiveWindow.growthBudget
    for _ in 0..<3 {
      for index in windows.indices { _ = windows[index].delivered(16 << 20, limit: 16 << 20, budget: &budget) }
    }
    #expect(windows.map(\.growth).reduce(0, +) == ReceiveWindow.growthBudget - budget)
    #expect(budget >= 0)
  }
}
