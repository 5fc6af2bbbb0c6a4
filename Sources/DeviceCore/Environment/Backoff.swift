/// Delays between attempts, which double up to half a minute. Each is shortened by a random part, so that devices which
/// lost a gateway together don't come back together.
package struct Backoff {
  private static let shortest = 250
  private static let longest = 30000

  private var milliseconds = shortest

  package init() {}

  package mutating func next(random: (ClosedRange<Int>) -> Int = { .random(in: $0) }) -> Duration {
    defer { milliseconds = min(2 * milliseconds, Self.longest) }
    return .milliseconds(random(milliseconds / 2...milliseconds))
  }
}
