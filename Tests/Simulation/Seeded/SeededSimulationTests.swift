import FoundationEssentials
import Glibc
import SallyportWire
import Testing

/// Random clients, servers, delays, short writes, resets and reloads around the real data plane. `RandomRun` plays one
/// seed, and `Invariants` says what must hold.
///
/// SIMULATION_SEEDS sets how many seeds are played, and SIMULATION_SEED plays just that one and prints its story.
@Suite struct SeededSimulation {
  /// The seeds are dealt to this many tests, which can run side by side.
  private static let shardCount = 2

  private static func setting(_ name: String) -> Int? {
    ProcessInfo.processInfo.environment[name].flatMap { Int($0) }
  }

  @Test(arguments: 0..<shardCount)
  func theInvariantsHold(shard: Int) throws {
    let onlySeed = Self.setting("SIMULATION_SEED")
    let all = onlySeed.map { [$0] } ?? Array(0..<(Self.setting("SIMULATION_SEEDS") ?? 1000))
    let seeds = all.filter { $0.magnitude % UInt(Self.shardCount) == shard }
    let blocks = [BlockPool(), BlockPool(), BlockPool()]
    var seen: Set<String> = []

    for seed in seeds {
      let result = try Self.play(seed, blocks: blocks)
      if onlySeed != nil { print(result.story.joined(separator: "\n")) }
      seen.formUnion(result.situations)
      guard result.violations.isEmpty else {
        Issue.record("Seed \(seed): \(result.violations). Replay it with `make simulate SIMULATION_SEED=\(seed)`.")
        return
      }
    }
    // Invariants prove nothing about situations that never come up.
    if seeds.count >= 500 { #expect(RandomRun.expectedSituations.subtracting(seen) == []) }
  }

  @Test func aSeedRepeatsExactlyAndAnotherDoesNot() throws {
    let blocks = [BlockPool(), BlockPool(), BlockPool()]
    let runs = try (0..<2).map { _ in try (0..<25).map { try Self.play($0, blocks: blocks) } }

    #expect(runs[0].map(\.trace) == runs[1].map(\.trace))
    #expect(runs[0].map(\.story) == runs[1].map(\.story))
    #expect(Set(runs[0].map(\.trace)).count == 25)
  }

  /// The thread is named after the seed meanwhile, so that the report of a crash shows it too.
  private static func play(_ seed: Int, blocks: [BlockPool]) throws -> RandomRun.Result {
    func nameThread(_ name: String) {
      try? name.write(toFile: "/proc/thread-self/comm", atomically: false, encoding: .utf8)
    }
    nameThread("seed \(seed)")
    defer { nameThread("tests") }
    let simulation = try Simulation(seed: seed, blocks: blocks)
    return try ManualClock.$current.withValue(simulation.network.clock) { try RandomRun(in: simulation).play() }
  }
}
