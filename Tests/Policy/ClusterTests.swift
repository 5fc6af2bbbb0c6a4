import SallyportPolicy
import SallyportWire
import TestSupport
import Testing

@Suite struct ClusterTests {
  let cluster = Cluster([
    .init(host: .name("c"), port: 8443, priority: 5), .init(host: .name("a")), .init(host: .name("b")),
  ])

  func orders(settingAside aside: Set<String>) -> Set<String> {
    var random = SeededGenerator(seed: 1)
    return Set(
      (0..<40).map { _ in
        cluster.failoverOrder(defaultPort: 443, using: &random) { aside.contains($0.host.description) }
          .map(\.description).joined(separator: " ")
      })
  }

  @Test func goesByPriorityAndAtRandomWithinOne() {
    #expect(orders(settingAside: []) == ["a:443 b:443 c:8443", "b:443 a:443 c:8443"])
  }

  @Test func triesAMemberThatIsSetAsideLast() {
    #expect(orders(settingAside: ["a"]) == ["b:443 c:8443 a:443"])
  }
}
